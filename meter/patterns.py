"""Writes a Python pattern out for JavaScript, so that both match the same text.

It works from Python's own parse of the pattern, and spells out what JavaScript reads otherwise:
its \\w, \\d and \\b know only ASCII, and many browsers can't ignore case in just one group.
"""

import re
from re import _constants as op
from re import _parser
from typing import Any

_WORD, _SPACE = r"[\p{L}\p{N}_]", r"[\p{White_Space}\x1c-\x1f]"
_NAMED = {
    "CATEGORY_WORD": _WORD,
    "CATEGORY_NOT_WORD": f"[^{_WORD}]",
    "CATEGORY_SPACE": _SPACE,
    "CATEGORY_NOT_SPACE": f"[^{_SPACE}]",
    "CATEGORY_DIGIT": r"\p{Nd}",
    "CATEGORY_NOT_DIGIT": r"\P{Nd}",
    "AT_BOUNDARY": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": "^",
    "AT_END": r"(?=\n?$)",
    "AT_END_STRING": "$",
}
_CASED = "".join(each for each in map(chr, range(0x20000)) if each.lower() != each.upper())


def for_javascript(pattern: re.Pattern[str]) -> str:
    """The same pattern, to be compiled with the `v` flag alone."""
    return _sequence(_parser.parse(pattern.pattern, pattern.flags), pattern.flags)


def _sequence(nodes: Any, flags: int) -> str:
    return "".join(_node(node, flags) for node in nodes)


def _node(node: tuple[Any, Any], flags: int) -> str:
    match node:
        case op.LITERAL, code:
            return f"[{_characters(code, code, flags)}]"
        case op.NOT_LITERAL, code:
            return f"[^{_characters(code, code, flags)}]"
        case op.RANGE, (first, last):
            return _characters(first, last, flags)
        case op.IN, members:
            return f"[{_sequence(members, flags)}]"
        case op.NEGATE, _:
            return "^"
        case op.ANY, _:
            return r"\p{Any}" if flags & re.DOTALL else r"[^\n]"
        case ((op.CATEGORY | op.AT), code) if code.name in _NAMED and not flags & re.MULTILINE:
            return _NAMED[code.name]
        case op.BRANCH, (_, branches):
            return f"(?:{'|'.join(_sequence(branch, flags) for branch in branches)})"
        case op.SUBPATTERN, (number, added, removed, inner):
            return f"({'' if number else '?:'}{_sequence(inner, (flags | added) & ~removed)})"
        case ((op.MAX_REPEAT | op.MIN_REPEAT) as kind, (least, most, inner)):
            times = f"{{{least},{'' if most is op.MAXREPEAT else most}}}"
            return f"(?:{_sequence(inner, flags)}){times}{'?' if kind is op.MIN_REPEAT else ''}"
        case ((op.ASSERT | op.ASSERT_NOT) as kind, (direction, inner)):
            mark = ("<" if direction < 0 else "") + ("=" if kind is op.ASSERT else "!")
            return f"(?{mark}{_sequence(inner, flags)})"
    raise SystemExit(f"A pattern uses {node[0]}, which meter/patterns.py must learn to write.")


def _characters(first: int, last: int, flags: int) -> str:
    """The inside of a class: a range and, where case is ignored, its other cases."""
    span = f"[{re.escape(chr(first))}-{re.escape(chr(last))}]"
    matched = map(ord, re.findall(span, _CASED, flags & (re.IGNORECASE | re.ASCII)))
    others = (code for code in matched if not first <= code <= last)
    return "-".join(map(_escaped, sorted({first, last}))) + "".join(map(_escaped, others))


def _escaped(code: int) -> str:
    return chr(code) if chr(code).isalnum() else rf"\u{{{code:x}}}"
