"""A decision, a trace and a table, for people."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from lag_router._cli.terminal import one_line
from lag_router._config import Config
from lag_router._scoring.scorer import Trace
from lag_router._types import Decision, Signals

_COLOURS = {"direct": "green", "retrieve": "blue", "decompose": "magenta", "clarify": "yellow"}
_BAR_WIDTH = 20


def show_route(out: Console, decision: Decision) -> None:
    route = (decision.route, f"bold {_COLOURS[decision.route]}")
    flags = f"  [{', '.join(decision.flags)}]" if decision.flags else ""
    out.print(Text.assemble(route, "  ", decision.reason, (flags, "dim")))


def show_signals(out: Console, decision: Decision, config: Config) -> None:
    """A full bar is the most that its signal can add, which is its weight."""
    full, empty = "#." if out.options.ascii_only else "█░"
    for signal in Signals._fields:
        value, weight = getattr(decision.complexity, signal), getattr(config.weights, signal)
        filled = round(_BAR_WIDTH * value / weight) if weight else 0
        bar = (full * filled, _COLOURS[decision.route]), (empty * (_BAR_WIDTH - filled), "dim")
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
    out: Console, title: str, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for name in header:
        table.add_column(name, overflow="fold")
    for cells in rows:
        table.add_row(*(Text(one_line(cell)) for cell in cells))
    out.print(title, style="bold")
    out.print(table, "", soft_wrap=False)
