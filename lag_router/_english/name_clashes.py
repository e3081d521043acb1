"""Rival readings: passages about different things that share the question's one name."""

import re
from collections.abc import Sequence

_OPENING_CHARACTERS = 120  # a passage names its subject early
_SMALL_WORDS = frozenset(("the", "a", "an", "of", "in", "on", "and", "is", "to", "for", "s"))
_NAME = re.compile(
    r"\b(?!(?:The|An?|In|I)\b)[A-Z][\w-]*(?: (?:of )?[A-Z0-9][\w-]*)*(?: \([^()]*\))?"
)
_DEFINITION = re.compile(
    r"(?:,| is| was) ((?:an?|the)(?: [\w-]+){1,6}?)"
    r"(?=[.,;]| (?:that|which|with|who|in|and|of)\b)"
)


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower())) - _SMALL_WORDS


def claimed_rivals(
    options: Sequence[str], question: str, passages: Sequence[str]
) -> tuple[str, ...]:
    """Check an LLM's list. True rivals add to a word of the question, in different passages."""
    asked = words_in(question)
    if any(words_in(option) <= asked for option in options):
        return ()  # the question already says which
    texts = [words_in(passage) for passage in passages]
    homes = {
        option: frozenset(at for at, text in enumerate(texts) if words_in(option) <= text)
        for option in options
    }
    for word in sorted(asked):
        rivals = tuple(option for option in options if homes[option] and word in words_in(option))
        if len({homes[option] for option in rivals}) > 1:
            return rivals
    return ()


def evident_rivals(question: str, passages: Sequence[str], answer: str | None) -> tuple[str, ...]:
    """Small models rarely see rivals, but the passages' openings often show them.

    The question must have one name, of one word: anything more tends to settle it.
    """
    names = _NAME.findall(question.partition(" ")[2])
    if len(names) != 1 or " " in names[0]:
        return ()
    asked = words_in(question)
    readings: dict[frozenset[str], tuple[str, str]] = {}
    for passage in passages:
        if reading := _reading(names[0], passage[:_OPENING_CHARACTERS]):
            own = words_in(reading) - words_in(names[0])
            if own & asked:
                return ()  # the question already says which
            if not any(own <= other or other <= own for other in readings):
                readings[own] = reading, passage

    # An answer that the rivals agree on, or that none of them gives, needs no question.
    giving = sum(words_in(answer or "") <= words_in(p) for _, p in readings.values())
    elsewhere = any(words_in(answer or "") <= words_in(p) for p in passages)
    if len(readings) < 2 or (answer and words_in(answer) - asked and elsewhere and giving != 1):
        return ()
    return tuple(reading for reading, _ in readings.values())


def _reading(name: str, opening: str) -> str | None:
    """A longer name ("the Blue Nile"), or the name defined ("Mercury is a planet")."""
    for found in _NAME.finditer(opening):
        if name in found[0].split() and found[0] != name:
            return found[0]
        if found[0] == name and (defined := _DEFINITION.match(opening, found.end())):
            return f"{name}, {defined[1]}"
    return None
