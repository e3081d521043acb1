"""What the config's rules and the call's hints do to a message, and the tier that it ends in."""

from typing import NamedTuple

from lag_router._config import Config
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import NO_HINTS
from lag_router._types import SEARCHING, TIERS, Complexity, Route, SearchIn, Signals, Tier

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


def mode_of(conversation: Conversation, config: Config) -> str:
    return conversation.command or conversation.hints.mode or config.routing.mode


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
