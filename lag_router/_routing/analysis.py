"""What a message asks for, given the turns before it."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from lag_router._config.sections import Routing
from lag_router._english.assistant_turn import asks_back, may_want_more, picked_option
from lag_router._english.cues import has_loose_pronoun
from lag_router._routing.conversation import Conversation
from lag_router._scoring.scorer import Measurement

Measure = Callable[[str], Measurement]

_INCOMPLETE_AT = 0.1
_CONTINUES = re.compile(r"(?:and|but|or|so|also|same|(?:what|how) about)\b", re.IGNORECASE)


class Analysis(NamedTuple):
    query: str  # what to score and search for
    relation: Literal["clarified", "accepted_offer", "follow_up"] | None = None
    leans_on_history: bool = False
    must_search: bool = False


class Reading:
    """One decision's view of a message. However often it is asked, it scores each text once."""

    def __init__(self, conversation: Conversation, measure: Measure) -> None:
        self.conversation = conversation
        self._measure = measure
        self._measured: dict[str, Measurement] = {}
        self._meant: tuple[Routing, Analysis] | None = None

    def measure(self, text: str) -> Measurement:
        if text not in self._measured:
            self._measured[text] = self._measure(text)
        return self._measured[text]

    def meaning(self, limits: Routing) -> Analysis:
        if self._meant is None or self._meant[0] is not limits:
            self._meant = limits, _in_context(self.conversation, self.measure, limits)
        return self._meant[1]

    def may_point_at_a_document(self, text: str) -> bool:
        shown = self.conversation.hints.shows_a_document or self.conversation.message.attachments
        return bool(shown) and _is_incomplete(text, self.measure(text))


def _in_context(conversation: Conversation, measure: Measure, limits: Routing) -> Analysis:
    if not conversation.history:
        return Analysis(conversation.text)
    previous, offer, text = conversation.previous, conversation.accepted_offer, conversation.text
    if previous and _was_clarified(previous, conversation.last_reply, measure, limits):
        reply = offer or picked_option(text, conversation.last_reply) or text
        joined = f"{previous.text}\n{reply}".strip()
        must_search = measure(reply).raw.depth >= limits.direct_below
        return Analysis(joined, "clarified", previous.has_topic, must_search)
    if offer:
        return Analysis(offer, "accepted_offer", leans_on_history=True, must_search=True)
    if conversation.has_topic and _is_incomplete(text, measure(text)):
        return Analysis(text, "follow_up", leans_on_history=True)
    return Analysis(text)


def _was_clarified(previous: Conversation, reply: str, measure: Measure, limits: Routing) -> bool:
    """No marker is needed, so this works when the application wrote the question."""
    if previous.is_small_talk or not may_want_more(reply):
        return False
    if not previous.text:
        return True
    if asks_back(reply):
        # After a writing task, a lone question is likely to be the piece of writing itself.
        raw = measure(previous.text).raw
        return raw.depth >= limits.direct_below or raw.ambiguity >= limits.clarify_at
    if previous.has_referent or "clarify" in limits.disabled:
        return False
    measured = measure(previous.text)
    return measured.raw.ambiguity >= limits.clarify_at and not measured.is_guess


def _is_incomplete(text: str, measured: Measurement) -> bool:
    """A needless rewrite costs one short call, and a missed one the answer, so the bar is low."""
    return (
        measured.is_guess
        or measured.raw.ambiguity >= _INCOMPLETE_AT
        or bool(_CONTINUES.match(text))
        or has_loose_pronoun(text)
    )
