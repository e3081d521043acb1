"""A message's one path: shortcut, own routes, analyse, policy, arbitrate, sources."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from lag_router._config import Config
from lag_router._english.small_talk import asks_for_a_tool
from lag_router._routing.analysis import Analysis, Extent, ToAnalyse, analyse, as_it_stands
from lag_router._routing.conversation import Conversation, mode_of, search_in
from lag_router._routing.history import analyse_by_rules
from lag_router._routing.policy import (
    claimed,
    completed,
    may_be_claimed,
    placed,
    policy,
    shortcut,
    unscored,
    yields_to,
)
from lag_router._routing.shadow import Shadow
from lag_router._scoring.scorer import Scores
from lag_router._sources.choose import Query
from lag_router._types import SEARCHING, Decision, OldChoice, Route, SearchIn, amend, fall_back

if TYPE_CHECKING:
    from lag_router._own_routes.claims import Claim
    from lag_router._routing.engine import Engine

T = TypeVar("T")


class Routed(NamedTuple):
    decision: Decision
    analysis: Analysis


class _Message(NamedTuple):
    conversation: Conversation
    config: Config  # of its mode
    search_in: SearchIn
    imposed: str | None  # by the application, or by a rollout that is not yet on
    source: str | None = None  # that the old router chose


@dataclass
class DecisionPath:
    """One call to an engine. Its messages take each stage together, and so share model passes."""

    engine: "Engine"
    scores: Scores
    force: str | None = None
    explain: bool = False

    def follow(self, conversations: Sequence[Conversation]) -> list[Routed]:
        messages = list(map(self._message, conversations))
        routed = self._route(messages)
        if rising := [at for at, each in enumerate(routed) if _outgrows_quick(each)]:
            auto = self.engine.config_for("auto")
            in_auto = [messages[at]._replace(config=auto) for at in rising]
            for at, risen in zip(rising, self._route(in_auto), strict=True):
                routed[at] = Routed(amend(risen.decision, "escalated"), risen.analysis)
        if self.engine.asked:
            self.engine.asked.scores.update(self.scores.new)
        return self._with_sources(routed) if self._chooses_sources else routed

    def analyse(self, messages: Sequence[ToAnalyse]) -> list[Analysis]:
        if all(message.extent == "words" for message in messages):
            return list(map(as_it_stands, messages))
        read = analyse if self.engine.scorer._reads_history else analyse_by_rules
        return read(messages, self.scores)

    def _message(self, conversation: Conversation) -> _Message:
        engine = self.engine
        config = engine.config_for(mode_of(conversation, engine.config))
        where = search_in(conversation, config)
        if engine.chooser.leaves_nothing(where):
            hints = conversation.hints.model_copy(update={"sources": 0})
            conversation = replace(conversation, hints=hints)
        if self.force or engine.is_on:
            return _Message(conversation, config, where, self.force)
        if engine.shadow is None:
            route = engine.chosen.route if engine.chosen else engine.config.rollout.route
            return _Message(conversation, config, where, route)
        ask = partial(self._shadowed, engine.shadow, conversation)
        theirs = self._once(ask, conversation.as_given)
        return _Message(conversation, config, where, theirs.route, theirs.source)

    def _shadowed(self, shadow: Shadow, conversation: Conversation) -> OldChoice:
        """The old router's choice, once it is on file beside ours."""
        engine = self.engine

        def ours() -> Decision:
            # The file records what we choose unaided, so the selector is not called.
            alone = replace(engine, shadow=None, chooser=engine.chooser.without_selector())
            alone = replace(alone, unserved={}, asked=None, only_watches=False, chosen=None)
            return DecisionPath(alone, self.scores).follow([conversation])[0].decision

        theirs = engine.chosen or shadow.ask(conversation, engine.routes, engine.chooser.names)
        shadow.record(conversation, theirs, ours)
        return theirs

    def _route(self, messages: Sequence[_Message]) -> list[Routed]:
        shortcuts = list(map(self._shortcut, messages))
        claims = self._claims(messages, shortcuts)
        for at, (name, chance, _) in claims.items():
            if name and name not in self.engine.unserved:
                shortcuts[at] = claimed(name, chance, messages[at].config)
        wanted = [
            ToAnalyse(each.conversation, each.config, self._extent(each, decided))
            for each, decided in zip(messages, shortcuts, strict=True)
        ]
        routed = list(map(self._decided, messages, shortcuts, self.analyse(wanted)))
        for at, claim in claims.items():
            routed[at] = routed[at]._replace(decision=self._noting(claim, routed[at].decision))
        return routed

    def _shortcut(self, message: _Message) -> Decision | None:
        conversation, config, _, imposed, _ = message
        if self.force:
            forced = unscored(self.force, "The application chose this route.", config)
            return self._available(forced, ())
        if imposed is None:
            decision = shortcut(conversation, config)
        elif self.engine.shadow:
            decision = unscored(imposed, "The old router chose this route.", config, "shadow")
        else:
            decision = unscored(imposed, "Routing is switched off.", config, "off")
        return decision and self._available(decision, config.routing.disabled)

    def _claims(
        self, messages: Sequence[_Message], shortcuts: Sequence[Decision | None]
    ) -> "dict[int, Claim]":
        engine = self.engine
        if engine.claimer is None:
            return {}
        words = {
            at: message.conversation.words
            for at, message in enumerate(messages)
            if message.imposed is None and may_be_claimed(shortcuts[at])
        }
        ask = partial(engine.claimer.claims, list(words.values()), engine.config.providers.timeout)
        claims = zip(words, self._once(ask, "claims", words, engine.routes), strict=True)
        return {at: claim for at, claim in claims if yields_to(shortcuts[at], claim.chance)}

    def _extent(self, message: _Message, decided: Decision | None) -> Extent:
        """No model runs for a message that is already decided, unless its search needs one."""
        engine = self.engine
        if decided is None or (engine.is_on and message.imposed == "retrieve"):  # for its tier
            return "signals"
        is_free = engine.is_on and not engine.replaced_signals  # no provider is called for a query
        if decided.route == "direct" or not (self.explain or is_free or self._chooses_sources):
            return "words"
        may_point = engine.is_on and engine.chooser.sources and message.conversation.has_document
        return "signals" if may_point else "query"

    def _decided(self, message: _Message, early: Decision | None, analysis: Analysis) -> Routed:
        _, config, where, _, source = message
        if early is None:
            decision = self._arbitrated(policy(analysis, config), analysis, message)
            decision = self._available(decision, config.routing.disabled)
        else:
            decision = completed(early, analysis, config)
        if where != "smart":
            decision = amend(decision, search_in=where)
        if source and decision.route in SEARCHING:
            is_permitted = source in self.engine.chooser.permitted(where, decision.route)
            decision = amend(decision, sources=(source,) if is_permitted else ())
        return Routed(decision, analysis)

    def _arbitrated(self, decision: Decision, analysis: Analysis, message: _Message) -> Decision:
        engine, conversation, config = self.engine, message.conversation, message.config
        if engine.arbiter is None or config.reasoning.one_call:
            return decision
        case = decision, analysis, conversation, config, engine.chooser.sources
        settle = partial(engine.arbiter.settle, *case, self.scores.timed_out)
        return self._once(settle, conversation.as_given, decision)

    def _available(self, decision: Decision, disabled: Collection[str]) -> Decision:
        route, unserved = decision.route, self.engine.unserved
        if route in disabled:
            return fall_back(decision, f"{route} is switched off")
        if route in unserved and decision.tier != "trivial":  # small talk suits no source
            return fall_back(decision, unserved[route])
        return decision

    def _noting(self, claim: "Claim", decision: Decision) -> Decision:
        if claim.route is None or claim.route not in self.engine.unserved:
            return amend(decision, *claim.flags)
        remark = f"; {self.engine.unserved[claim.route]}, to which it belongs"
        return amend(decision, *claim.flags, "route_unavailable", remark=remark)

    def _with_sources(self, routed: list[Routed]) -> list[Routed]:
        engine, chooser = self.engine, self.engine.chooser
        alike: dict[tuple[str, SearchIn], list[int]] = defaultdict(list)
        for at, (decision, _) in enumerate(routed):
            if decision.route in SEARCHING and not decision.sources:
                alike[decision.mode, decision.search_in].append(at)
        for (mode, where), group in alike.items():
            config = engine.config_for(mode)
            closed = (*config.routing.disabled, *engine.unserved)
            has_direct = not self.force and "direct" not in closed
            queries = [self._query(*routed[at]) for at in group]
            among = [chooser.permitted(where, route) for route in SEARCHING if engine.asked]
            choose = partial(chooser.choose, queries, where, config)
            for at, choice in zip(group, self._once(choose, queries, mode, among), strict=True):
                decision, analysis = routed[at]
                routed[at] = Routed(placed(decision, choice, has_direct, config), analysis)
        return routed

    def _query(self, decision: Decision, analysis: Analysis) -> Query:
        text = None if "redaction_failed" in decision.flags else analysis.subject
        # "Summarise this" is near no source. Nor is anything turned away until we are on.
        has_subject = bool(analysis.words) and not analysis.points_at_a_document
        route: Route = "decompose" if decision.route == "decompose" else "retrieve"
        return Query(text, route, analysis.earlier, has_subject and self.engine.is_on)

    def _once(self, ask: Callable[[], T], *about: object) -> T:
        return self.engine.asked.once(ask, *about) if self.engine.asked else ask()

    @property
    def _chooses_sources(self) -> bool:
        return bool(self.engine.chooser.sources) and not self.engine.only_watches


def _outgrows_quick(routed: Routed) -> bool:
    """Quick mode has no tools, so a message that needs one is routed again in auto."""
    decision, analysis = routed
    return decision.mode == "quick" and (
        decision.route in SEARCHING or asks_for_a_tool(analysis.words)
    )
