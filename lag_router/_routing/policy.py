"""The routing policy.

The mistakes are not equal. A wrong `direct` is an invented answer, and a wrong `clarify` annoys a
person, while a wrong `retrieve` or `decompose` costs a little time. So in doubt, retrieve.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from lag_router._config import Config
from lag_router._routing.asking import asks_back, may_want_more, picked_option
from lag_router._routing.conversation import Conversation
from lag_router._scoring.heuristics import find_cues
from lag_router._scoring.scorer import Measurement
from lag_router._types import Decision, Route

Measure = Callable[[str], Measurement]

_INCOMPLETE_AT = 0.1
_CONTINUES = re.compile(r"(?:and|but|or|so|also|same|(?:what|how) about)\b", re.IGNORECASE)


class Meaning(NamedTuple):
    text: str  # what to score and search for
    relation: Literal["clarified", "accepted_offer", "follow_up"] | None = None
    leans_on_history: bool = False
    must_search: bool = False


def decide(
    conversation: Conversation, measure: Measure, config: Config, force: Route | None = None
) -> Decision:
    """The first line that applies decides."""
    if force:
        return Decision(route=force, reason="The application chose this route.")
    if not conversation.text:
        return Decision(route="clarify", reason="The message has no text.")
    if conversation.is_small_talk and not conversation.answers_the_assistant:
        return Decision(route="direct", reason="It is small talk, or about the assistant.")

    text, relation, _, must_search = in_context(conversation, measure, config)
    measured = measure(text)
    raw = measured.raw._replace(ambiguity=0.0) if conversation.has_referent else measured.raw
    complexity, tau, limits = config.weigh(raw), config.schedule(0), config.routing
    settled = conversation.has_referent or relation == "clarified"

    def to(route: Route, reason: str) -> Decision:
        flags = (*measured.flags, relation) if relation else measured.flags
        return Decision(route=route, reason=reason, complexity=complexity, flags=flags)

    if measured.is_guess:
        fault = "scorer_failed" in measured.flags
        cause = "The scorer failed" if fault else "The model doesn't know this language"
        if complexity.total > tau:
            return to("decompose", f"{cause}, and the wording suggests several look-ups.")
        return to("retrieve", f"{cause}, so one look-up is the safe choice.")
    if raw.ambiguity >= limits.clarify_at and not settled:
        return to("clarify", f"It is too unclear to search for (ambiguity {raw.ambiguity:.2f}).")
    if raw.depth < limits.direct_below and not must_search:
        return to("direct", f"It needs no look-up (depth {raw.depth:.2f}).")
    if complexity.total > tau:
        return to(
            "decompose", f"It needs several look-ups (load {complexity.total:.2f} > τ {tau:.2f})."
        )
    return to(
        "retrieve", f"One look-up should meet it (load {complexity.total:.2f} ≤ τ {tau:.2f})."
    )


def in_context(conversation: Conversation, measure: Measure, config: Config) -> Meaning:
    """Work out what the message asks for, given the turns before it."""
    previous, offer, text = conversation.previous, conversation.accepted_offer, conversation.text
    if previous and _was_clarified(previous, conversation.last_reply, measure, config):
        reply = offer or picked_option(text, conversation.last_reply) or text
        joined = f"{previous.text}\n{reply}".strip()
        must_search = measure(reply).raw.depth >= config.routing.direct_below
        return Meaning(joined, "clarified", previous.has_topic, must_search)
    if offer:
        return Meaning(offer, "accepted_offer", leans_on_history=True, must_search=True)
    if conversation.has_topic and _is_incomplete(text, measure(text)):
        return Meaning(text, "follow_up", leans_on_history=True)
    return Meaning(text)


def _was_clarified(previous: Conversation, reply: str, measure: Measure, config: Config) -> bool:
    """No marker is needed, so this works when the application wrote the question."""
    if previous.is_small_talk or not may_want_more(reply):
        return False
    could_have_asked = not previous.has_referent and "clarify" not in config.routing.disabled
    if not (previous.text and (could_have_asked or asks_back(reply))):
        return not previous.text
    route = decide(Conversation(previous.message), measure, config).route
    # After a writing task, a lone question is likely to be the piece of writing itself.
    return route != "direct" if asks_back(reply) else route == "clarify"


def _is_incomplete(text: str, measured: Measurement) -> bool:
    """A needless rewrite costs one short call, and a missed one the answer, so the bar is low."""
    return (
        measured.is_guess
        or measured.raw.ambiguity >= _INCOMPLETE_AT
        or bool(_CONTINUES.match(text))
        or any(cue.kind == "loose_pronoun" for cue in find_cues(text))
    )


def fall_back(decision: Decision, because: str) -> Decision:
    """Send a decision whose route is not available to `retrieve`."""
    return Decision(
        route="retrieve",
        reason=f"{decision.reason.removesuffix('.')}, but {because}, so it goes to retrieve.",
        complexity=decision.complexity,
        flags=(*decision.flags, "route_unavailable"),
    )
