"""Links: the pieces of a sentence that may name something which another passage describes."""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple, get_args

from lag_router._english.words import FUNCTION_WORDS, NAME_JOINERS
from lag_router._hops.terms import UNSPACED, WORD, term_of

Kind = Literal["quoted", "code", "label", "name", "cell", "phrase"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_UPPER = "".join(letter for letter in map(chr, range(0x2000)) if letter.isupper())
_PART = rf"[^\W{UNSPACED}]{{1,40}}"
_START = rf"(?<![^\W{UNSPACED}])"
_CAPITALISED = rf"(?:[{_UPPER}]\.(?= ?[{_UPPER}])|[{_UPPER}](?:{_PART})?(?:[-'’]{_PART}){{0,3}})"
_NAME = rf"{_CAPITALISED}(?: ?(?:(?:{NAME_JOINERS}) ){{0,2}}{_CAPITALISED}){{0,7}}"
NAME = re.compile(rf"{_START}{_NAME}")
# Where two kinds find the same words, the first names them.
_PATTERNS: dict[Kind, re.Pattern[str]] = {
    "quoted": re.compile(r"[`\"“«「『《] ?([^`\"“”«»「」『』《》\n]{2,60}?) ?[`\"”»」』》]"),
    "code": re.compile(rf"{_START}({_PART}(?:[-_./@]{_PART}){{1,5}}|[A-Za-z]{{1,12}}\d{{1,9}}\w?)"),
    "label": re.compile(r"\b([^\W\d]{3,20} (?:\d{1,4}[A-Za-z]?|[A-Z]\d{0,3}))\b(?![-.,:]\w)"),
    "name": re.compile(rf"{_START}({_NAME}|[\u30a1-\u30fc]{{3,30}})"),
    "cell": re.compile(r"(?:^(?=[^|\t]{2,40}[|\t])|[|\t]|: )([^|\t:;,]{2,40})(?=[|\t;,]|$)"),
}
_MAX_PHRASE_WORDS = 3


class Link(NamedTuple):
    text: str
    kind: Kind
    start: int


def marked_links(sentence: str) -> Iterator[Link]:
    """Those that stand out by their form, such as `dock-sync`, HZ-14, Band C or a table's cell."""
    for kind, pattern in _PATTERNS.items():
        for found in pattern.finditer(sentence):
            text = found[1].strip(" .*").removesuffix("'s").removesuffix("’s")
            first, _, rest = text.partition(" ")
            if first.lower() in FUNCTION_WORDS and kind in ("name", "label"):
                text = rest if kind == "name" else ""
            if text:
                yield Link(text, kind, sentence.index(text, found.start()))


def phrases(sentence: str, asked: Container[str]) -> Iterator[Link]:
    """Short runs of plain words, such as "amber list", that were not asked about."""
    run: list[re.Match[str]] = []
    for word in WORD.finditer(f"{sentence}."):
        is_plain = word[0].islower() and word[0] not in FUNCTION_WORDS
        if is_plain := is_plain and term_of(word[0]) not in asked:
            run.append(word)
        if run and (not is_plain or not sentence.startswith(" ", word.end())):
            start = run[-_MAX_PHRASE_WORDS:][0].start()
            yield Link(sentence[start : run[-1].end()], "phrase", start)
            run = []
