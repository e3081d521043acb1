"""What goes around the policy: the rollout, the mode, the sources and the report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

from lag_router._config import Config
from lag_router._config.layers import merge
from lag_router._english.small_talk import asks_for_a_tool
from lag_router._routing.analysis import Analysis, Reading
from lag_router._routing.arbiter import Arbiter
from lag_router._routing.conversation import Conversation, mode_of
from lag_router._routing.policy import Arbitrate, decide, search_in, tier_of, unscored
from lag_router._routing.shadow import Shadow
from lag_router._scoring.gateway import Gateway, TimedOut
from lag_router._scoring.scorer import Measurement, Scorer
from lag_router._sources.choose import Choice, Chooser, Query
from lag_router._sources.source import Key, name_of
from lag_router._types import SEARCHING, Decision, Route, SearchIn, amend, fall_back

Policy = Callable[[Config], Decision]


class Routed(NamedTuple):
    conversation: Conversation
    decision: Decision
    meaning: Analysis
    may_be_off_topic: bool = False
    may_be_direct: bool = False


@dataclass(frozen=True)
class Engine:
    config: Config
    scorer: Scorer
    chooser: Chooser
    gateway: Gateway
    arbiter: Arbiter | None = None
    shadow: Shadow | None = None
    unserved: Mapping[Route, str] = field(default_factory=dict)  # why a route has no target
    known: dict[str, Measurement] = field(default_factory=dict)  # scored ahead, as a batch
    timed_out: frozenset[Hashable] = frozenset()  # in that batch
    modes: dict[str, Config] = field(default_factory=dict)

    @property
    def _is_on(self) -> bool:
        return self.shadow is None and self.config.rollout.state != "off"

    @property
    def calls_out(self) -> bool:
        """Whether a decision may wait for one of the user's functions."""
        return bool(self.chooser.sources or self.arbiter or self.shadow or self.scorer._calls_out)

    def config_for(self, mode: str) -> Config:
        if mode not in self.modes:
            self.modes[mode] = self.config._in_mode(mode)
        return self.modes[mode]

    def prescored(self, conversations: Sequence[Conversation]) -> "Engine":
        texts = list({c.text: None for c in conversations if c.text and not c.is_small_talk})
        if not texts or not self._is_on:
            return self
        timed_out = set(self.timed_out)
        known = dict(zip(texts, self.scorer._measure(texts, timed_out), strict=True))
        return replace(self, known=known, timed_out=frozenset(timed_out))

    def with_settings(self, **settings: Any) -> "Engine":
        """The same parts, under these settings laid over the current ones."""
        config = Config(**merge(self.config.model_dump(), settings))
        return replace(self, config=config, scorer=self.scorer.under(config), modes={})

    def without(self, *routes: Route) -> "Engine":
        return self.with_settings(routing={"disabled": (*self.config.routing.disabled, *routes)})

    def choosing_among(self, keys: Iterable[Key], embedder: Any = None) -> "Engine":
        return replace(self, chooser=self.chooser.of(keys, embedder, self.config))

    def choosing_by_route(
        self,
        retrieve: Collection[Key],
        decompose: Collection[Key],
        embedder: Any,
        unserved: Mapping[Route, str],
    ) -> "Engine":
        """Each route chooses among its own sources, or if it has none, among the other's.

        `unserved` says why a route has no target. A message that has no source yet, being direct
        or unclear, then falls to `retrieve` in time to get one.
        """
        chooser = self.chooser.of([*retrieve, *decompose], embedder, self.config)
        chooser = chooser.among([*map(name_of, retrieve or decompose)], ["retrieve"])
        chooser = chooser.among([*map(name_of, decompose or retrieve)], ["decompose"])
        early = {route: why for route, why in unserved.items() if route not in SEARCHING}
        return replace(self, chooser=chooser, unserved=early)

    def excluded_sources(self, decision: Decision) -> set[str]:
        return self.chooser.excluded(decision.search_in)

    def understand(
        self, conversation: Conversation, force: Route | None
    ) -> tuple[Decision, Analysis]:
        (routed,) = self.decide([conversation], force, explain=True)
        return routed.decision, routed.meaning

    def _placed(self, routed: list[Routed]) -> list[Routed]:
        alike: dict[tuple[str, SearchIn], list[int]] = defaultdict(list)
        for at, each in enumerate(routed):
            if each.decision.route in SEARCHING:
                alike[each.decision.mode, each.decision.search_in].append(at)
        for (mode, where), group in alike.items():
            config = self.config_for(mode)
            choices = self.chooser.choose([_query(routed[at]) for at in group], where, config)
            for at, choice in zip(group, choices, strict=True):
                routed[at] = routed[at]._replace(decision=_placed(routed[at], choice, config))
        return routed

    def decide(
        self, conversations: Sequence[Conversation], force: Route | None, *, explain: bool = False
    ) -> list[Routed]:
        """With `explain`, each also says what to search for, even where the route was forced."""
        if not (self.gateway.reports and conversations):
            return self._decide(conversations, force, explain, set())
        monitor, started = self.gateway.monitor, perf_counter()
        with monitor.span("decide") as attributes:
            routed = self._decide(conversations, force, explain, set())
            attributes |= _described(routed[0].decision) if len(routed) == 1 else {}
            attributes["messages"] = len(routed)
        seconds = (perf_counter() - started) / len(routed)
        for each in routed:
            monitor.count("requests")
            monitor.count("routes", each.decision.route, each.decision.tier)
            monitor.time("request", seconds)
        return routed

    def _decide(
        self,
        conversations: Sequence[Conversation],
        force: Route | None,
        explain: bool,
        timed_out: TimedOut,
    ) -> list[Routed]:
        decider = self.prescored(conversations) if len(conversations) > 1 and not force else self
        timed_out |= decider.timed_out
        routed = [decider._route(each, force, explain, timed_out) for each in conversations]
        if self.chooser.sources:
            return self._placed(routed)
        return routed

    def _route(
        self, conversation: Conversation, force: Route | None, explain: bool, timed_out: TimedOut
    ) -> Routed:
        mode = mode_of(conversation, self.config)
        config = self.config_for(mode)
        where = search_in(conversation, config)
        if config.small_talk.phrases or config.small_talk.patterns:
            conversation = replace(conversation, more_small_talk=config.small_talk.expressions)
        if self.chooser.leaves_nothing(where):
            hints = conversation.hints.model_copy(update={"sources": 0})
            conversation = replace(conversation, hints=hints)

        reading = Reading(conversation, partial(self._measure, timed_out))
        policy: Policy
        if force or self._is_on:
            arbitrate = self._arbitrator(conversation, timed_out)
            policy = partial(decide, reading, force=force, arbitrate=arbitrate)
        else:
            policy = self._not_ours(conversation, timed_out)

        decision = self._under(config, policy, force)
        if mode == "quick" and (decision.route in SEARCHING or asks_for_a_tool(conversation.text)):
            risen = self._under(self.config_for("auto"), policy, force)
            decision = risen.model_copy(update={"flags": (*risen.flags, "escalated")})
        if where != "smart":
            decision = decision.model_copy(update={"search_in": where})

        if explain or self.chooser.sources:
            return self._explained(reading, decision, force)
        return Routed(conversation, decision, Analysis(conversation.text))

    def _under(self, config: Config, policy: Policy, force: Route | None) -> Decision:
        decision = policy(config)
        route = decision.route
        if not force and route in config.routing.disabled:
            return fall_back(decision, f"{route} is switched off")
        if route in self.unserved and decision.tier != "trivial":  # small talk suits no source
            return fall_back(decision, self.unserved[route])
        return decision

    def _explained(self, reading: Reading, decision: Decision, force: Route | None) -> Routed:
        conversation, limits = reading.conversation, self.config_for(decision.mode).routing
        if decision.route == "direct" or not conversation.text:
            return Routed(conversation, decision, Analysis(conversation.text))
        meaning = reading.meaning(limits)
        # "Summarise this" is near no source. Nor is anything turned away until we are on.
        may_be_off_topic = self._is_on and not reading.may_point_at_a_document(meaning.query)
        has_direct = "direct" not in (*limits.disabled, *self.unserved)
        may_be_direct = has_direct and not force and "rule" not in decision.flags
        return Routed(conversation, decision, meaning, may_be_off_topic, may_be_direct)

    def _arbitrator(self, conversation: Conversation, timed_out: TimedOut) -> Arbitrate | None:
        """A message that rises from quick is decided twice, but the arbiter is asked once."""
        if self.arbiter is None:
            return None
        return cache(partial(self.arbiter, conversation, self.chooser.sources, timed_out))

    def _not_ours(self, conversation: Conversation, timed_out: TimedOut) -> Policy:
        if self.shadow is None:
            route = self.config.rollout.route
            return lambda config: unscored(route, "Routing is switched off.", config, "off")

        def ours() -> Decision:
            # The file holds no source, so the selector's call would be wasted.
            alone = replace(self, shadow=None, chooser=self.chooser.without_selector(), unserved={})
            return alone._decide([conversation], None, False, timed_out)[0].decision

        route = self.shadow.route(conversation, ours)
        return lambda config: unscored(route, "The old router chose this route.", config, "shadow")

    def _measure(self, timed_out: TimedOut, text: str) -> Measurement:
        return self.known.get(text) or self.scorer._measure([text], timed_out)[0]


def _query(routed: Routed) -> Query:
    turns = routed.conversation.history if routed.meaning.leans_on_history else ()
    earlier = [t.text for t in turns if t.role in ("user", "assistant") and t.is_substantial]
    text = None if "redaction_failed" in routed.decision.flags else routed.meaning.query
    return Query(text, routed.decision.route, earlier[-4:], routed.may_be_off_topic)


def _placed(message: Routed, choice: Choice, config: Config) -> Decision:
    decision, action = message.decision, config.sources.off_topic
    route, tier, sources = decision.route, decision.tier, choice.sources
    if "redaction_failed" in choice.flags:
        return amend(decision, *choice.flags, sources=sources)
    where = f"look in {' and '.join(sources)}" if sources else "no source may be searched"
    if "off_topic" in choice.flags:
        if action == "direct" and message.may_be_direct:
            route, sources, where = "direct", (), "it is answered directly"
            tier = tier_of(route, None, config)
        elif action == "refuse":
            sources, where = (), "nothing is searched"
        where = f"it is off topic, so {where}"
    changes = {"route": route, "tier": tier, "sources": sources}
    return amend(decision, *choice.flags, remark=f"; {where}", **changes)


def _described(decision: Decision) -> dict[str, Any]:
    shown = decision.model_dump(include={"route", "tier", "mode", "flags", "sources"})
    return shown | decision.complexity.model_dump()
