"""Recognising a question back in an assistant's turn, and the option that a reply picks."""

import re

from lag_router._routing import small_talk

_OPTION = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+(\S.*)")
_PROPOSAL = re.compile(r"(?:shall|should|can|may) i\b|(?:would|do) you (?:like|want)|want\b", re.I)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_PICK = re.compile(
    rf"(?:the |option |number |#)?([1-9]|{'|'.join(_ORDINALS)})(?: one)?\W*(?:please)?\W*"
)


def option_in(line: str) -> str | None:
    found = _OPTION.match(line)
    return found[1].strip() if found else None


def asks_back(reply: str) -> bool:
    """Whether the turn is nothing but a question and its options. An offer of help is not one."""
    if option_in(reply.partition("\n")[0]):  # a list that comes first is an answer
        return False
    prose = [line for line in reply.splitlines() if not option_in(line)]
    sentences = small_talk.substance("\n".join(prose))
    return len(sentences) == 1 and sentences[0].endswith("?") and not _PROPOSAL.match(sentences[0])


def picked_option(message: str, reply: str) -> str | None:
    """Turn "2" or "the second one" into the words of that option."""
    pick = _PICK.fullmatch(message[: small_talk.MAX_CHARACTERS].lower())
    if pick is None:
        return None
    position = int(pick[1]) - 1 if pick[1].isdigit() else _ORDINALS.index(pick[1])
    options = list(filter(None, map(option_in, reply.splitlines())))
    return options[position] if position < len(options) else None
