"""Printing in which a user's text stays text: no markup, and no escape codes."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from lag_router._config import Config
from lag_router._scoring.scorer import Trace
from lag_router._text import clip
from lag_router._types import Decision, Signals

# Control characters other than tab and newline, and the marks that reverse a line's direction.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"direct": "green", "retrieve": "blue", "decompose": "magenta", "clarify": "yellow"}
_BAR_WIDTH = 20
T = TypeVar("T")


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    return printable(" ".join(clip(text, limit).split()))


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _colour(decision: Decision) -> str:
    return _COLOURS.get(decision.route, "cyan")


def show_route(out: Console, decision: Decision) -> None:
    route = (printable(decision.route), f"bold {_colour(decision)}")
    flags = f"  [{', '.join(decision.flags)}]" if decision.flags else ""
    out.print(Text.assemble(route, "  ", decision.reason, (flags, "dim")))


def show_signals(out: Console, decision: Decision, config: Config) -> None:
    """A full bar is the most that its signal can add, which is its weight."""
    full, empty = "#." if out.options.ascii_only else "█░"
    for signal in Signals._fields:
        value, weight = getattr(decision.complexity, signal), getattr(config.weights, signal)
        filled = round(_BAR_WIDTH * value / weight) if weight else 0
        bar = (full * filled, _colour(decision)), (empty * (_BAR_WIDTH - filled), "dim")
        out.print(Text.assemble(f"  {signal:<10}", *bar, f" {value:.2f} of {weight:.2f}"))


def show_trace(out: Console, trace: Trace) -> None:
    lines = {
        "raw": ", ".join(f"{name} {value:.3f}" for name, value in trace.raw._asdict().items()),
        **{
            f"σ {name}": repr(sigma).replace(f"type={sigma.type!r}, ", "")
            for name, sigma in trace.sigma
        },
        "tokens": " ".join(trace.tokens),
        "cues": ", ".join(f'{cue.kind} "{cue.text}"' for cue in trace.cues) or "none",
        "time": ", ".join(f"{name} {ms:.2f} ms" for name, ms in trace.timings_ms.items()),
    }
    for label, line in lines.items():
        out.print(f"  {label:<13}{one_line(line, 2000)}")


def show_table(
    out: Console,
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    note: str = "",
    glosses: Sequence[str] = (),
) -> None:
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2), show_header=bool(header))
    for name in header:
        table.add_column(printable(name))
    for cells, gloss in zip_longest(rows, glosses, fillvalue=""):
        explained = Text("\n".join(map(one_line, gloss.splitlines())), "dim")
        table.add_row(*(Text(one_line(cell)) for cell in cells), *[explained] * any(glosses))
    for column in table.columns:
        column.overflow = "fold"
    out.print(printable(title), style="bold")
    if note:
        out.print(printable(note), style="dim", soft_wrap=False)
    out.print(*[table] * bool(rows), "", soft_wrap=False)


def progress(shown: bool = True) -> Progress:
    """On standard error, and only at a terminal."""
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not (shown and sys.stderr.isatty()),
    )


def counted(bar: Progress, rows: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    task = bar.add_task(doing, total=total)
    count = 0
    for count, row in enumerate(rows, 1):
        if count % 100 == 0:
            bar.update(task, completed=count)
        yield row
    bar.update(task, completed=count)
