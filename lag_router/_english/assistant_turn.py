"""What an assistant's turn asks or offers, and the option that a reply picks."""

import re

from lag_router._english import small_talk

_OPTION = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+(\S.*)")
_PROPOSAL = re.compile(r"(?:shall|should|can|may) i\b|(?:would|do) you (?:like|want)|want\b", re.I)
_WANTS_MORE = re.compile(
    r"[?？]|\b(?:please|clarif\w+|specif\w+|unclear|not sure|tell me|me know|need more|mean)\b",
    re.I,
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_PICK = re.compile(
    rf"(?:the |option |number |#)?([1-9]|{'|'.join(_ORDINALS)})(?: one)?\W*(?:please)?\W*"
)


def _option(line: str) -> str | None:
    found = _OPTION.match(line)
    return found[1].strip() if found else None


def asks_back(reply: str) -> bool:
    """Whether the turn is nothing but a question and its options. An offer of help is not one."""
    if _option(reply.partition("\n")[0]):  # a list that comes first is an answer
        return False
    sentences = _prose(reply)
    return len(sentences) == 1 and sentences[0].endswith("?") and not _PROPOSAL.match(sentences[0])


def may_want_more(reply: str) -> bool:
    """False for a turn that plainly just answered."""
    return not reply or bool(_WANTS_MORE.search(reply))


def offer_in(reply: str) -> str | None:
    """What the turn ends by asking or offering."""
    offer = next(filter(small_talk.is_offer, reversed(_prose(reply)[-3:])), None)
    return f"{offer} {', '.join(options_in(reply))}" if offer and offer.endswith(":") else offer


def picked_option(message: str, reply: str) -> str | None:
    """Turn "2" or "the second one" into the words of that option."""
    pick = _PICK.fullmatch(message[: small_talk.MAX_CHARACTERS].lower())
    if pick is None:
        return None
    position = int(pick[1]) - 1 if pick[1].isdigit() else _ORDINALS.index(pick[1])
    options = options_in(reply)
    return options[position] if position < len(options) else None


def options_in(reply: str) -> list[str]:
    return list(filter(None, map(_option, reply.splitlines())))


def _prose(reply: str) -> list[str]:
    return small_talk.substance("\n".join(x for x in reply.splitlines() if not _option(x)))
