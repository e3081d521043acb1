"""A table of plain strings, for a terminal or a page to escape."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""  # how to read it
    glosses: Sequence[str] = ()  # one for each row, which explains its first cell

    def html(self, heading: str = "h3") -> str:
        lines = ["".join(f"<th>{escape(name)}</th>" for name in self.header)] * bool(self.header)
        glosses = self.glosses or [""] * len(self.rows)
        for (first, *rest), gloss in zip(self.rows, glosses, strict=True):
            small = f"<br><small>{escape(gloss)}</small>" if gloss else ""
            cells = [escape(first) + small, *map(escape, rest)]
            lines.append("".join(f"<td>{cell}</td>" for cell in cells))
        body = "".join(f"<tr>{line}</tr>\n" for line in lines)
        note = f"<p>{escape(self.note)}</p>" if self.note else ""
        # The class keeps Jupyter from typesetting what lies between a user's dollar signs.
        table = f'<table class="tex2jax_ignore">{body}</table>' if self.rows else ""
        return f"<{heading}>{escape(self.title)}</{heading}>{note}{table}\n"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def amount(value: float) -> str:
    """Of money or of time, which may be very small."""
    return f"{value:,.2f}" if value >= 0.1 or not value else f"{value:.2g}"
