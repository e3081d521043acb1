"""Splitting a message that asks several things, or compares them, into a query for each."""

import re
from typing import NamedTuple

from lag_router._english.words import FUNCTION_WORDS, NAME_JOINERS, RELATIVE_WORDS

MAX_PARTS = 8

_ASKS = r"what|who|whom|whose|when|where|which|why|how"
_AUXILIARY = r"is|are|was|were|do|does|did|can|could|should|will|must"
_BULLET = r"[-*•]|\(?\d[.)]"
_OPENS_A_QUESTION = re.compile(rf"(?i)\b(?:{_ASKS})\b|^\W*(?:{_AUXILIARY}|tell|list|give|find)\b")
_BETWEEN_QUESTIONS = re.compile(
    rf"""(?ix) (?: (?<=[？؟]) | (?<=\?) (?!(?-i:[a-z\d])) ) (?!["'”)]) \s* | ;\s+ | \s\(?\d\)\s
    | (?<=[.!:\n]) \n\s*  # any other line break may only wrap a sentence
    | \n\s* (?= {_BULLET} | (?:what|how)\b | (?=(?-i:[A-Z])) (?:{_ASKS}|{_AUXILIARY})\b )
    | (?: ,?\s(?:and|plus)(?:\salso)?,? | [.,]\s(?:also|and),? ) \s
      (?= (?:(?:in|at|on|by|for|to)\s)? (?:{_ASKS})\b
        | (?:{_AUXILIARY})\s(?:i|we|the|there|it|my)\b )
    | ,\s (?= (?:what|how)\b )"""
)
_LEAD_IN = re.compile(rf"(?i)^(?:(?:{_BULLET}|and\b|also\b|plus\b),?\s*)+")
_PRONOUN = re.compile(r"(?i)\b(?:(?-i:[Ii]t)|its|they|their|them|he|his|him|she|her|that one)\b")
_COMPARES = re.compile(
    r"(?i)\b(?:both|same|compar\w+|differ\w*|versus|vs|than|common|between|each|either|share[sd]?"
    r"|similar\w*|combined|together|total|respectively)\b"
)
_COMPARES_WITH = re.compile(r"(?i)\b(?:same|compar\w+|differ\w*|similar\w*|in common)\b")
_DEGREE = re.compile(
    r"(?i)(?:first|earlier|later|more|less|fewer|older|younger|longer|shorter|higher|lower|larger"
    r"|bigger|smaller|better|cheaper|faster|sooner|recently)"
)
_CONJUNCTIONS = frozenset({"or", "and", "vs", "vs.", "versus", "than"})
_AFTER_COMPARE = frozenset({"with", "to", "from", "as", "against"})
_BEFORE_A_SIDE = frozenset({"the", "a", "an", "our", "my", "in", "at", "for", "on", "of"})
_INSIDE_A_NAME = frozenset(NAME_JOINERS.split("|"))
_TOKEN = re.compile(r"\([^()]{1,40}\)|[,;]|[^\s,;?？]+")
_MAX_PLAIN_WORDS = 3
_MAX_ECHOED_WORDS = 6


class Part(NamedTuple):
    query: str
    leans: bool = False
    """On the part before it, as "and who runs it?" does."""


def parts_of(message: str) -> list[Part]:
    """Two or more, or else none."""
    questions = _questions(message)
    parts = [Part(side) for side in _sides(message)] if len(questions) < 2 else questions
    return list(dict.fromkeys(parts))[:MAX_PARTS] if len(set(parts)) > 1 else []


def _questions(message: str) -> list[Part]:
    parts: list[Part] = []
    setting: list[str] = []  # the names before the first question, as in "In Germany, how long…"
    subject: list[str] = []  # of the last question that stood alone
    for piece in _BETWEEN_QUESTIONS.split(message):
        asked = _LEAD_IN.sub("", piece.strip())
        names = _names(words := _TOKEN.findall(asked))
        is_asked = asked.endswith(("?", "？", "؟")) or _OPENS_A_QUESTION.search(asked)
        if not (is_asked or asked != piece.strip()) or not _content(words):
            setting = setting if parts else [name.rstrip(".!:") for name in names]
        elif parts and not names and _PRONOUN.search(asked):
            parts.append(Part(" ".join([asked, *subject]), leans=True))
        else:
            subject = names or setting or _content(words)
            alone = asked if names else " ".join([asked, *setting])
            parts += map(Part, _sides(asked) or [alone])
    return parts


def _sides(question: str) -> list[str]:
    """Each thing that is compared or listed, with what is asked about them all."""
    words = _without_echo(_TOKEN.findall(question.rstrip(". ")))
    compares = bool(_COMPARES.search(question))
    joints = [at for at, word in enumerate(words) if word in _CONJUNCTIONS]
    if _COMPARES_WITH.search(question):
        joints += [at for at, word in enumerate(words) if word in _AFTER_COMPARE]
    for at in sorted(joints, key=lambda at: words[at] != "or"):
        is_choice = compares or words[at] != "and"
        if not is_choice and RELATIVE_WORDS.intersection(words[2:]):
            continue  # more likely one thing, described at length
        spans = _spans_round(words, at, is_choice)
        numbers = {words[span.start][0].isdigit() for span in spans}
        is_a_bound = words[at] == "than" and len(numbers) > 1  # "longer than 2 years"
        if len(spans) > 1 and not is_a_bound:
            inside = {position for span in spans for position in span}
            rest = [word for position, word in enumerate(words) if position not in inside]
            asked = [w for w in _content(rest) if not (_COMPARES.match(w) or _DEGREE.fullmatch(w))]
            return [" ".join([*words[span.start : span.stop], *asked]) for span in spans]
    return []


def _without_echo(words: list[str]) -> list[str]:
    """Makes "the maker of A or the maker of B" into "the maker of A or B"."""
    lower = [word.lower() for word in words]
    for joint in (at for at, word in enumerate(words) if word in _CONJUNCTIONS):
        start = _name_from(words, joint - 1, -1).start
        for length in range(min(start, _MAX_ECHOED_WORDS), 0, -1):
            end = joint + 1 + length
            is_echo = lower[start - length : start] == lower[joint + 1 : end]
            if is_echo and _name_from(words, end, 1):
                return [*words[: joint + 1], *words[end:]]
    return words


def _spans_round(words: list[str], joint: int, is_choice: bool) -> list[range]:
    start = joint + 1
    while start < len(words) and words[start] in _BEFORE_A_SIDE:
        start += 1
    if right := _name_from(words, start, 1):
        end = joint - 1
        if words[joint] not in ("and", "or"):  # "Is Lyon larger than Porto?"
            end = next((at for at in range(end, 0, -1) if _is_name(words, at)), end)
        while end > 0 and not _is_name(words, end) and joint - end < _MAX_PLAIN_WORDS:
            end -= 1
        left = _name_from(words, end, -1)
        if left and words[joint] in ("and", "or") and end < joint - 1 and words[end + 1] != ",":
            left = range(left.start, joint)  # "the Kestrel van or the Merlin truck"
            right = range(
                right.start, right.stop + len(_plain_from(words, right.stop, 1)[: joint - 1 - end])
            )
        spans = [left, right]
        while spans[0] and words[spans[0].start - 1] == "," and words[joint] in ("and", "or"):
            if not (earlier := _name_from(words, spans[0].start - 2, -1)):
                break
            spans.insert(0, earlier)
        if spans[0]:
            return spans
    if not is_choice or words[joint] in _AFTER_COMPARE - {"with", "to"}:
        return []
    right, end = _plain_from(words, start, 1), joint - 1
    while end > 0 and (_DEGREE.fullmatch(words[end]) or _COMPARES.match(words[end])):
        end -= 1
    left = _plain_from(words, end, -1)
    return [left, right] if left and right else []


def _name_from(words: list[str], start: int, step: int) -> range:
    last, at = None, start
    while 0 <= at < len(words) and (_is_name(words, at) or words[at] in _INSIDE_A_NAME):
        last = at if _is_name(words, at) else last
        at += step
    return range(0) if last is None else range(min(start, last), max(start, last) + 1)


def _plain_from(words: list[str], start: int, step: int) -> range:
    taken = []
    for at in range(start, start + step * _MAX_PLAIN_WORDS, step):
        if not 0 <= at < len(words) or not _content([words[at]]) or _COMPARES.match(words[at]):
            break
        taken.append(at)
    return range(min(taken), max(taken) + 1) if taken else range(0)


def _is_name(words: list[str], at: int) -> bool:
    word = words[at]
    if at == 0 and (word.lower() in FUNCTION_WORDS or _COMPARES.match(word)):
        return False
    return word != "I" and (word != word.lower() or bool(re.search(r"[\d(`_]|\w-\w", word)))


def _names(words: list[str]) -> list[str]:
    return _content([word for at, word in enumerate(words) if at and _is_name(words, at)])


def _content(words: list[str]) -> list[str]:
    return [w for w in words if not FUNCTION_WORDS.issuperset(re.findall(r"\w+", w.lower()))]
