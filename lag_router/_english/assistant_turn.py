"""What an assistant's turn asks or offers."""

import re

from lag_router._english import small_talk
from lag_router._options import option_on, options_in

_PROPOSAL = re.compile(r"(?:shall|should|can|may) i\b|(?:would|do) you (?:like|want)|want\b", re.I)
_WANTS_MORE = re.compile(
    r"[?？]|\b(?:please|clarif\w+|specif\w+|unclear|not sure|tell me|me know|need more|mean)\b",
    re.I,
)


def asks_back(reply: str) -> bool:
    """Whether the turn is nothing but a question and its options. An offer of help is not one."""
    if option_on(reply.partition("\n")[0]):  # a list that comes first is an answer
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


def _prose(reply: str) -> list[str]:
    return small_talk.substance("\n".join(x for x in reply.splitlines() if not option_on(x)))
