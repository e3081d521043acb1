"""The routing policy.

The mistakes are not equal. A wrong `direct` is an invented answer, and a wrong `clarify` annoys a
person, while a wrong `retrieve` or `decompose` costs a little time. So in doubt, retrieve.
"""

from collections.abc import Callable
from typing import NamedTuple

from lag_router._config import Config
from lag_router._routing.analysis import Reading
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import NO_HINTS
from lag_router._types import SEARCHING, TIERS, Complexity, Decision, Route, SearchIn, Signals, Tier

Arbitrate = Callable[[str], Route | None]

_GUESSED_BECAUSE = {
    "scorer_failed": "The scorer failed",
    "unknown_language": "The model doesn't know this language",
}


def decide(
    reading: Reading, config: Config, force: Route | None = None, arbitrate: Arbitrate | None = None
) -> Decision:
    """The first line that applies decides."""
    conversation = reading.conversation
    if force:
        return unscored(force, "The application chose this route.", config)
    if conversation.message.is_only_a_command:
        return _trivial("It only sets the mode.", config, "mode_set")
    if config.rules and (rule := ruling(conversation, config)):
        return unscored(rule.route, f"The rule {rule.name!r} applies.", config, "rule")
    if not conversation.text:
        return unscored("clarify", "The message has no text.", config)
    is_chat = conversation.is_small_talk and not conversation.answers_the_assistant
    if is_chat and search_in(conversation, config) == "smart":
        return _trivial("It is small talk, or about the assistant.", config)
    if conversation.hints.sources == 0:
        return unscored("direct", "There is nothing to search.", config, "nothing_to_search")

    text, relation, _, must_search = reading.meaning(config.routing)
    measured = reading.measure(text)
    raw, complexity = steered(measured.raw, text, conversation, config)
    load, tau, limits = complexity.total, config.schedule(0), config.routing
    settled = conversation.has_referent or relation == "clarified"
    is_unclear = raw.ambiguity >= limits.clarify_at and not settled
    is_guess = measured.is_guess
    # "Summarise the deck" can't be answered without the deck.
    if conversation.hints.shows_a_document and measured.raw.ambiguity >= limits.clarify_at:
        must_search = True

    def to(route: Route, reason: str, *flags: str) -> Decision:
        is_unknown = is_guess or "arbiter_failed" in flags
        return Decision(
            route=route,
            reason=reason,
            complexity=complexity,
            flags=(*measured.flags, relation, *flags) if relation else (*measured.flags, *flags),
            tier=tier_of(route, None if is_unknown else load / tau, config),
            mode=limits.mode,
        )

    if "redaction_failed" in measured.flags:
        return to("retrieve", "The redactor failed, so the message was not read.")
    if is_guess:
        cause = next(said for flag, said in _GUESSED_BECAUSE.items() if flag in measured.flags)
        if load > tau:
            return to("decompose", f"{cause}, and the wording suggests several look-ups.")
        return to("retrieve", f"{cause}, so one look-up is the safe choice.")
    if arbitrate:
        ruled_out = {"clarify" if settled else None, "direct" if must_search else None}
        close_calls = config._close_calls(raw, load) - ruled_out
        if "clarify" in close_calls or (close_calls and not is_unclear):
            if (route := arbitrate(text)) is None:
                reason = "It is a close call, and the arbiter failed."
                return to("retrieve", reason, "arbiter_failed")
            route = "retrieve" if route in ruled_out else route
            return to(route, "It is a close call, which the arbiter settled.", "arbitrated")
    if is_unclear:
        return to("clarify", f"It is too unclear to search for (ambiguity {raw.ambiguity:.2f}).")
    if raw.depth < limits.direct_below and not must_search:
        return to("direct", f"It needs no look-up (depth {raw.depth:.2f}).")
    if load > tau:
        return to("decompose", f"It needs several look-ups (load {load:.2f} > τ {tau:.2f}).")
    return to("retrieve", f"One look-up should meet it (load {load:.2f} ≤ τ {tau:.2f}).")


def unscored(route: Route, reason: str, config: Config, *flags: str) -> Decision:
    tier, mode = tier_of(route, None, config), config.routing.mode
    return Decision(route=route, reason=reason, flags=flags, tier=tier, mode=mode)


def _trivial(reason: str, config: Config, *flags: str) -> Decision:
    mode = config.routing.mode
    return Decision(route="direct", reason=reason, flags=flags, tier="trivial", mode=mode)


# A route's tier under a light load, and under a heavy or unknown one. Small talk is trivial.
_TIERS: dict[Route, tuple[Tier, Tier]] = {
    "direct": ("simple", "simple"),
    "clarify": ("simple", "simple"),
    "retrieve": ("simple", "standard"),
    "decompose": ("complex", "complex"),
}


class Ruling(NamedTuple):
    name: str
    route: Route


def tier_of(route: Route, share_of_tau: float | None, config: Config) -> Tier:
    tiers = config.tiers
    tier = _TIERS[route][share_of_tau is None or share_of_tau >= tiers.standard_from]
    return tier if tiers.at_least == "trivial" else max(tier, tiers.at_least, key=TIERS.index)


def search_in(conversation: Conversation, config: Config) -> SearchIn:
    return conversation.hints.search_in or config.routing.search_in


def ruling(conversation: Conversation, config: Config) -> Ruling | None:
    """The first rule that forces a route. None can force a search of nothing."""
    for name, rule in config.rules.items():
        is_possible = rule.route not in SEARCHING or conversation.hints.sources != 0
        if rule.route and is_possible and rule.is_in(conversation.text):
            return Ruling(name, rule.route)
    return None


def steered(
    raw: Signals, text: str, conversation: Conversation, config: Config
) -> tuple[Signals, Complexity]:
    """The signals after what rules and hints add, and their load."""
    hints, effects = conversation.hints, config.hints
    if conversation.has_referent:
        raw = Signals(raw.scope, raw.depth, ambiguity=0.0)
    if not config.rules and hints is NO_HINTS:
        return raw, config._weigh(raw)

    added = [rule.add for rule in config.rules.values() if rule.add and rule.is_in(text)]
    if (hints.sources or 0) >= effects.many_sources and not hints.filtered:
        added.append(effects.wide)
    if hints.trace:
        added.append(effects.trace)

    def plus(signal: str, value: float) -> float:
        return max(value + sum(getattr(each, signal) for each in added), 0.0)

    raw = Signals(raw.scope, plus("depth", raw.depth), plus("ambiguity", raw.ambiguity))
    complexity = config._weigh(raw)
    return raw, complexity.model_copy(update={"scope": plus("scope", complexity.scope)})
