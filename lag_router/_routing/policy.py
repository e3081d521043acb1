"""The routing policy.

The mistakes are not equal. A wrong `direct` is an invented answer, and a wrong `clarify` annoys a
person, while a wrong `retrieve` or `decompose` costs a little time. So in doubt, retrieve.
"""

from lag_router._config import Config
from lag_router._routing.conversation import Conversation
from lag_router._routing.meaning import Measure, in_context
from lag_router._types import Decision, Route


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

    text, relation, _, must_search = in_context(conversation, measure, config.routing)
    measured = measure(text)
    raw = measured.raw._replace(ambiguity=0.0) if conversation.has_referent else measured.raw
    complexity = config.weigh(raw)
    load, tau, limits = complexity.total, config.schedule(0), config.routing
    settled = conversation.has_referent or relation == "clarified"

    def to(route: Route, reason: str) -> Decision:
        flags = (*measured.flags, relation) if relation else measured.flags
        return Decision(route=route, reason=reason, complexity=complexity, flags=flags)

    if measured.is_guess:
        fault = "scorer_failed" in measured.flags
        cause = "The scorer failed" if fault else "The model doesn't know this language"
        if load > tau:
            return to("decompose", f"{cause}, and the wording suggests several look-ups.")
        return to("retrieve", f"{cause}, so one look-up is the safe choice.")
    if raw.ambiguity >= limits.clarify_at and not settled:
        return to("clarify", f"It is too unclear to search for (ambiguity {raw.ambiguity:.2f}).")
    if raw.depth < limits.direct_below and not must_search:
        return to("direct", f"It needs no look-up (depth {raw.depth:.2f}).")
    if load > tau:
        return to("decompose", f"It needs several look-ups (load {load:.2f} > τ {tau:.2f}).")
    return to("retrieve", f"One look-up should meet it (load {load:.2f} ≤ τ {tau:.2f}).")


def fall_back(decision: Decision, because: str) -> Decision:
    """Send a decision whose route is not available to `retrieve`."""
    reason = f"{decision.reason.removesuffix('.')}, but {because}, so it goes to retrieve."
    flags = (*decision.flags, "route_unavailable")
    return decision.model_copy(update={"route": "retrieve", "reason": reason, "flags": flags})
