"""How one step points at another's answer: by "#1", or loosely, as in "that director"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_REFERENCE = re.compile(r"#(\d{1,9})\b")
_IN_WORDS = re.compile(
    r"\[?\b(?:the \w+ (?:found |named |identified )?(?:from|in)|(?:the )?(?:answer|result) "
    r"(?:to|of|from)) (?:step|question) #?(\d{1,3})\b]?",
    re.IGNORECASE,
)
_NAMES_A_STEP = re.compile(r"\b(?:step|question) #?\d", re.IGNORECASE)
_SMALL_WORDS = {"the", "a", "of", "in", "is", "was", "did", "does", "for", "to", "and"}

_POINTER = re.compile(r"\b(?:that|this|those|these) (?!is\b|was\b|are\b|were\b)[a-z][\w-]*")
# "The firm that makes…" is a relative clause, where "the owner of that firm" points back.
_BEFORE_RELATIVE = re.compile(
    r"(?:\b(?:the|an?) (?:(?!(?:of|in|for|by|to|at|on|with|from|is|was|did|does) )\S+ ){1,4}"
    r"|\b(?:true|say|says|mean|means) )$"
)
_ASKS_FOR = re.compile(r"(?:who|what|which) (?:is|was|are|were) (the \w+) of\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:(he|she|him)|(his|their|its)|her|they|them|it)\b")
_NAME = re.compile(r"\s[\"'“‘]?(?!I\b)[A-Z]")


class Loose(NamedTuple):
    """A step's text, cut where an earlier answer belongs."""

    before: str
    words: str
    after: str


def split_at_references(text: str, question: str, steps: int) -> Iterator[str | int]:
    """A "#1" that came from the user's own words stays text."""
    if not _NAMES_A_STEP.search(question):
        text = _IN_WORDS.sub(r"#\1", text)
    end = 0
    for found in _REFERENCE.finditer(text):
        in_question = [own for own in _REFERENCE.finditer(question) if own[0] == found[0]]
        quoted = any(_neighbours(own) & _neighbours(found) for own in in_question)
        if not (quoted or (in_question and not 1 <= int(found[1]) <= steps)):
            yield from (text[end : found.start()], int(found[1]))
            end = found.end()
    yield text[end:]


def _neighbours(found: re.Match[str]) -> set[tuple[str, str]]:
    before = found.string[max(found.start() - 40, 0) : found.start()]
    after = found.string[found.end() : found.end() + 40]
    sides = [("before", word) for word in re.findall(r"\w+", before.lower())[-1:]]
    sides += [("after", word) for word in re.findall(r"\w+", after.lower())[:1]]
    return {side for side in sides if side[1] not in _SMALL_WORDS}


def loose_reference(text: str, previous: str, question: str) -> Loose | None:
    """Words that the user's own question has, such as "this manual", point at no step."""

    def cut(found: re.Match[str], suffix: str = "") -> Loose:
        return Loose(text[: found.start()], found[0], suffix + text[found.end() :])

    for found in _POINTER.finditer(text):
        if found[0] not in question and not _BEFORE_RELATIVE.search(text[: found.start()]):
            return cut(found)
    asked_for = _ASKS_FOR.match(previous)
    if asked_for and (role := re.search(rf"\b{asked_for[1]}\b(?! of\b)", text)):
        return None if _NAME.search(text) else cut(role)
    pronoun = _PRONOUN.search(text)
    if pronoun is None or _NAME.search(text[: pronoun.start()]):
        return None
    if pronoun[1] or pronoun[2]:
        return cut(pronoun, "'s" if pronoun[2] else "")
    # "It" may stand for nothing ("how long does it take"), so the wording is kept.
    return Loose(f"{text} (", pronoun[0], ")")
