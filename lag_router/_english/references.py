"""How one step points at another's answer: by "#1", or loosely, as in "that director"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_REFERENCE = re.compile(r"#([0-9]{1,2})(?![0-9A-Za-z])")
_IN_WORDS = re.compile(
    r"\[?\b(?:the \w+ (?:found |named |identified )?(?:from|in)|(?:the )?(?:answer|result) "
    r"(?:to|of|from)) (?:step|question) #?(\d{1,3})\b]?",
    re.IGNORECASE,
)
_NAMES_A_STEP = re.compile(r"\b(?:step|question) #?\d", re.IGNORECASE)
_SMALL_WORDS = {"the", "a", "of", "in", "is", "was", "did", "does", "for", "to", "and"}

# "That" points back after these words, or before these nouns. Elsewhere it may open a clause.
_POINTER = re.compile(
    r"(?:^|(?P<before>\w+) )(?P<words>(?i:th(?:at|is|ese|ose)) (?P<noun>[a-z][\w-]*))"
)
_BEFORE_A_POINTER = re.compile(r"of|in|for|by|to|at|on|with|from|is|was|are|were|did|does|\w+ed|")
_STAND_IN_NOUNS = re.compile(r"person|people|one|place|city|country|company|firm|team|group")
_NEVER_A_STEP = re.compile(r"is|was|are|were|year|quarter|month|week|time")
_ASKS_FOR = re.compile(r"who (?:is|was|are|were) (the \w+) of\b", re.IGNORECASE)
_PRONOUN = re.compile(
    r"\b(?:(he|she|him)|(his)|her|they|them|their|its|it(?! (?:take|cost|possible|true|safe)))\b"
)
_NAME = re.compile(r"\s[\"'“‘]?(?!I\b)[A-Z]")


class Loose(NamedTuple):
    """Words that seem to stand for the answer before. Only `certain` ones are replaced by it."""

    before: str
    words: str
    after: str
    certain: bool = True


class OwnNumbers(NamedTuple):
    """The numbers in the user's question. It is read once, however long the plan."""

    names_a_step: bool
    numbers: set[str]
    beside: set[tuple[str, str, str]]  # each "#1", with a word on one side of it

    @classmethod
    def of(cls, question: str) -> "OwnNumbers":
        beside = {side for found in _REFERENCE.finditer(question) for side in _neighbours(found)}
        numbers = set(re.findall(r"\b[0-9]+\b", question))
        return cls(bool(_NAMES_A_STEP.search(question)), numbers, beside)


def split_at_references(text: str, own: OwnNumbers, steps: int) -> Iterator[str | int]:
    """A "#1" that came from the user's own words stays text."""
    if not own.names_a_step:
        text = _IN_WORDS.sub(r"#\1", text)
    end = 0
    for found in _REFERENCE.finditer(text):
        quoted = own.beside & _neighbours(found)
        is_a_number = not 1 <= int(found[1]) <= steps and found[1] in own.numbers
        if not (quoted or is_a_number):
            yield from (text[end : found.start()], int(found[1]))
            end = found.end()
    yield text[end:]


def _neighbours(found: re.Match[str]) -> set[tuple[str, str, str]]:
    before = found.string[max(found.start() - 40, 0) : found.start()]
    after = found.string[found.end() : found.end() + 40]
    sides = [("before", word) for word in re.findall(r"\w+", before.lower())[-1:]]
    sides += [("after", word) for word in re.findall(r"\w+", after.lower())[:1]]
    return {(found[0], side, word) for side, word in sides if word not in _SMALL_WORDS}


def loose_reference(text: str, previous: str, question: str) -> Loose | None:
    """Words that the user's own question has, such as "this manual", point at no step."""

    def cut(found: re.Match[str], group: str | int = 0) -> Loose:
        return Loose(text[: found.start(group)], found[group], text[found.end(group) :])

    for found in _POINTER.finditer(text):
        before, noun = found["before"] or "", found["noun"]
        points = _BEFORE_A_POINTER.fullmatch(before) or _STAND_IN_NOUNS.fullmatch(noun)
        if points and not _NEVER_A_STEP.fullmatch(noun) and found["words"] not in question:
            return cut(found, "words")
    asked_for = _ASKS_FOR.match(previous)
    if asked_for and (role := re.search(rf"\b{asked_for[1]}\b(?! of\b)", text)):
        return None if _NAME.search(text) else cut(role)

    pronoun = _PRONOUN.search(text)
    if pronoun is None or _NAME.search(text[: pronoun.start()]):
        return None
    loose = cut(pronoun)
    phrase = " ".join([*loose.before.split()[-1:], loose.words, *loose.after.split()[:1]])
    if phrase.rstrip("?") in question:
        return None
    if pronoun[2]:
        return loose._replace(after=f"'s{loose.after}")
    return loose._replace(certain=bool(pronoun[1]))
