"""The routing policy. Its first line that applies decides: in `shortcut`, and then in `policy`.

The mistakes are not equal. A wrong `direct` is an invented answer, and a wrong `clarify` annoys a
person, while a wrong `retrieve` or `decompose` costs a little time. So in doubt, retrieve.
"""

from lag_router._config import Config
from lag_router._config.ladder import LADDER, OTHERWISE
from lag_router._config.steering import STANDARD_FROM
from lag_router._routing.analysis import Analysis
from lag_router._routing.conversation import Conversation, search_in
from lag_router._routing.history import is_chat
from lag_router._sources.choose import Choice
from lag_router._types import (
    SEARCHING,
    TIERS,
    Complexity,
    Decision,
    Flag,
    Route,
    Signals,
    Tier,
    amend,
    is_guess,
)

# A route's tier under a light load, and under a heavy or unknown one. Small talk is trivial.
_TIERS: dict[str, tuple[Tier, Tier]] = {
    "direct": ("simple", "simple"),
    "clarify": ("simple", "simple"),
    "retrieve": ("simple", "standard"),
    "decompose": ("complex", "complex"),
}
_OWN_ROUTE_TIERS: tuple[Tier, Tier] = ("standard", "standard")  # we can't know what it involves
_LIKELY = 0.6
_NOTHING = Signals(scope=0.0, depth=0.0, ambiguity=0.0)


def shortcut(conversation: Conversation, config: Config) -> Decision | None:
    """The decision, where it needs no model."""
    has_nothing_to_search = conversation.hints.sources == 0
    if conversation.message.is_only_a_command:
        return _trivial("It only sets the mode.", config, "mode_set")
    for name, rule in config.rules.items():
        is_impossible = rule.route in SEARCHING and has_nothing_to_search
        if rule.route and not is_impossible and rule.is_in(conversation.text):
            return unscored(rule.route, f"The rule {name!r} applies.", config, "rule")
    if not conversation.text:
        return unscored("clarify", "The message has no text.", config)
    if search_in(conversation, config) == "smart" and is_chat(conversation, config):
        return _trivial("It is small talk, or about the assistant.", config)
    if has_nothing_to_search:
        return unscored("direct", "There is nothing to search.", config, "nothing_to_search")
    return None


def may_be_claimed(decided: Decision | None) -> bool:
    """The application's own routes come after its rules, and before the other shortcuts."""
    return decided is None or {"rule", "mode_set"}.isdisjoint(decided.flags)


def yields_to(decided: Decision | None, chance: float | None) -> bool:
    """Plain small talk, such as "are you human?", yields only to a claim that is likely right."""
    return decided is None or decided.tier != "trivial" or chance is None or chance >= _LIKELY


def claimed(route: str, chance: float | None, config: Config) -> Decision:
    decision = unscored(route, f"It belongs to the route {route!r}.", config, "own_route")
    return amend(decision, confidence=chance)


def policy(analysis: Analysis, config: Config) -> Decision:
    """The decision for a message that was scored."""
    raw, complexity = steered(analysis, config)
    flags, limits, load = analysis.flags, config._limits(), complexity.total
    values = {"ambiguity": raw.ambiguity, "depth": raw.depth, "load": load}
    closed = ruled_out(analysis)
    open_to_it = (rung for rung in LADDER if rung.route not in closed)
    rung = next((rung for rung in open_to_it if rung.holds(values, limits)), None)

    route: Route = rung.route if rung else "retrieve"
    if "redaction_failed" in flags:
        route, reason = "retrieve", "The redactor failed, so the message was not read."
    elif is_guess(flags):
        reason = _reason_for_a_guess(route, flags)
    else:
        figures = {**values, "tau": limits["decompose"]}
        shown = {name: f"{value:.2f}" for name, value in figures.items()}
        reason = (rung.reason if rung else OTHERWISE).format_map(shown)
    return Decision(
        route=route,
        reason=reason,
        complexity=complexity,
        flags=(*flags, analysis.relation) if analysis.relation else flags,
        tier=tier_for(route, analysis, load, config),
        mode=config.routing.mode,
        query=analysis.query,
        confidence=chances(analysis).get(route),
        difficulty=analysis.difficulty,
    )


def completed(decision: Decision, analysis: Analysis, config: Config) -> Decision:
    """A decision that needed no model, with its query, and its tier if it was scored after all."""
    if analysis.raw is None or decision.route != "retrieve":
        return amend(decision, query=analysis.query)
    tier = tier_for("retrieve", analysis, steered(analysis, config)[1].total, config)
    return amend(decision, query=analysis.query, tier=tier, difficulty=analysis.difficulty)


def placed(decision: Decision, choice: Choice, has_direct: bool, config: Config) -> Decision:
    """A decision that searches, with its sources. If it is off topic, it may search none."""
    sources, flags = choice
    if "redaction_failed" in flags:
        return amend(decision, *flags, sources=sources)
    where = f"look in {' and '.join(sources)}" if sources else "no source may be searched"
    if "off_topic" not in flags:
        return amend(decision, *flags, remark=f"; {where}", sources=sources)
    action = config.sources.off_topic
    if action == "direct" and has_direct and "rule" not in decision.flags:
        decision = amend(decision, route="direct", tier=tier_of("direct", None, config))
        sources, where = (), "it is answered directly"
    elif action == "refuse":
        sources, where = (), "nothing is searched"
    return amend(decision, *flags, remark=f"; it is off topic, so {where}", sources=sources)


def ruled_out(analysis: Analysis) -> set[Route]:
    """The routes that no score and no arbiter can give it. A guess is always searched for."""
    guessed = is_guess(analysis.flags)
    applies: dict[Route, bool] = {"clarify": analysis.is_settled, "direct": analysis.must_search}
    return {route for route, is_out in applies.items() if is_out or guessed}


def chances(analysis: Analysis) -> dict[Route, float]:
    """The probability that each route is the right one, given what is ruled out."""
    if (odds := analysis.odds) is None:
        return {}
    if analysis.is_settled:
        odds = odds._replace(unclear=0.0)
    if analysis.must_search:
        odds = odds._replace(searches=1.0)
    return odds.of_routes()


def steered(analysis: Analysis, config: Config) -> tuple[Signals, Complexity]:
    """The signals after what rules and hints add, and their load."""
    raw, added = analysis.raw, additions(analysis, config)
    assert raw is not None
    if added == _NOTHING:
        return raw, config._weigh(raw)
    depth, ambiguity = max(raw.depth + added.depth, 0.0), max(raw.ambiguity + added.ambiguity, 0.0)
    raw = Signals(raw.scope, depth, ambiguity)
    complexity = config._weigh(raw)
    return raw, complexity.model_copy(update={"scope": max(complexity.scope + added.scope, 0.0)})


def additions(analysis: Analysis, config: Config) -> Signals:
    """What the rules and hints add to each signal. Scope has no unit, so its share is in load."""
    hints, effects = analysis.hints, config.hints
    added = [
        rule.add for rule in config.rules.values() if rule.add and rule.is_in(analysis.subject)
    ]
    if (hints.sources or 0) >= effects.many_sources and not hints.filtered:
        added.append(effects.wide)
    if hints.trace:
        added.append(effects.trace)
    if not added:
        return _NOTHING
    return Signals(*(sum(getattr(each, signal) for each in added) for signal in Signals._fields))


def tier_for(route: Route, analysis: Analysis, load: float, config: Config) -> Tier:
    """Difficulty raises or lowers a tier, but never what a rule, a hint or a setting raised."""
    tiers, difficulty = config.tiers, analysis.difficulty
    by_load = tier_of(route, None if is_guess(analysis.flags) else load, config)
    if difficulty is None or route not in ("direct", "retrieve"):
        return by_load
    if difficulty >= tiers.difficult_from:
        return max(by_load, "standard", key=TIERS.index)
    is_steered = tiers.standard_from != STANDARD_FROM or additions(analysis, config) != _NOTHING
    return by_load if is_steered else tier_of(route, 0.0, config)


def tier_of(route: str, load: float | None, config: Config) -> Tier:
    tiers = config.tiers
    is_heavy = load is None or load / config.schedule(0) >= tiers.standard_from
    tier = _TIERS.get(route, _OWN_ROUTE_TIERS)[is_heavy]
    return tier if tiers.at_least == "trivial" else max(tier, tiers.at_least, key=TIERS.index)


def unscored(route: str, reason: str, config: Config, *flags: Flag) -> Decision:
    tier, mode = tier_of(route, None, config), config.routing.mode
    return Decision(route=route, reason=reason, flags=flags, tier=tier, mode=mode)


def _trivial(reason: str, config: Config, *flags: Flag) -> Decision:
    mode = config.routing.mode
    return Decision(route="direct", reason=reason, flags=flags, tier="trivial", mode=mode)


def _reason_for_a_guess(route: Route, flags: tuple[Flag, ...]) -> str:
    has_failed = "scorer_failed" in flags
    cause = "The scorer failed" if has_failed else "The model doesn't know this language"
    if route == "decompose":
        return f"{cause}, and the wording suggests several look-ups."
    return f"{cause}, so one look-up is the safe choice."
