"""Printing in which a user's text stays text: no markup, and no escape codes."""

import re
import sys

from rich.console import Console

from lag_router._text import clip

# Control characters other than tab and newline, and the marks that reverse a line's direction.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    return printable(" ".join(clip(text, limit).split()))


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr)
