"""A message's one path: shortcut, own routes, analyse, policy, arbitrate, sources."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lag_router._calls import deadline
from lag_router._config import Config
from lag_router._config.layers import merge
from lag_router._english.small_talk import asks_for_a_tool
from lag_router._own_routes import route as own
from lag_router._routing.analysis import Analysis, Extent, ToAnalyse, analyse, as_it_stands
from lag_router._routing.arbiter import Arbiter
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
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.model import Model
from lag_router._scoring.scorer import Measurement, Scorer, Scores
from lag_router._scoring.wrappers import exchange_of, own_words
from lag_router._sources.choose import Chooser, Query
from lag_router._sources.source import Key, name_of
from lag_router._types import (
    SEARCHING,
    Decision,
    Exchange,
    OldChoice,
    Route,
    SearchIn,
    amend,
    fall_back,
)

if TYPE_CHECKING:
    from lag_router._own_routes.claims import Claim, Claimer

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


@dataclass(frozen=True)
class Engine:
    """The parts that decide. It never changes, so a variation is a copy."""

    config: Config
    scorer: Scorer
    chooser: Chooser
    gateway: Gateway
    arbiter: Arbiter | None = None
    shadow: Shadow | None = None
    claimer: "Claimer | None" = None  # if the application has routes of its own
    unserved: Mapping[str, str] = field(default_factory=dict)  # why a route has no target
    known: Mapping[Exchange, Measurement] = field(default_factory=dict)  # see `prescored`
    timed_out: frozenset[Hashable] = frozenset()  # in that batch
    modes: dict[str, Config] = field(default_factory=dict)  # see `config_for`
    asked: dict[Hashable, Any] | None = None  # see `_once`
    only_watches: bool = False  # the application does as it did before, so no source is chosen
    chosen: OldChoice | None = None  # by its own selector, which then stands for the old router

    def decide(
        self, conversations: Sequence[Conversation], force: str | None, *, explain: bool = False
    ) -> list[Routed]:
        """With `explain`, each also says what to search for, even where the route was forced."""
        if not (self.gateway.reports and conversations) or self._has_counted(conversations):
            with self._in_time(conversations):
                return self._decide(conversations, force, explain, self._scores())
        monitor, started = self.gateway.monitor, perf_counter()
        with monitor.span("decide") as attributes, self._in_time(conversations):
            routed = self._decide(conversations, force, explain, self._scores())
            attributes |= _described(routed[0].decision) if len(routed) == 1 else {}
            attributes["messages"] = len(routed)
        seconds = (perf_counter() - started) / len(routed)
        for decision, _ in routed:
            monitor.count("requests")
            monitor.count("routes", decision.route, decision.tier)
            monitor.time("request", seconds)
        return routed

    def understand(self, conversation: Conversation, force: str | None) -> Routed:
        """The decision, and what to search for. A plain `direct` takes the words as they stand."""
        beyond_us = {name: f"a chain or an engine can't carry out {name}" for name in self.routes}
        engine = replace(self, unserved={**self.unserved, **beyond_us}) if beyond_us else self
        ((decision, analysis),) = engine.decide([conversation], force, explain=True)
        if decision.route == "direct" and "off_topic" not in decision.flags:
            analysis = as_it_stands(ToAnalyse(conversation, self.config))
        return Routed(decision, analysis)

    def language_of(self, conversation: Conversation) -> str | None:
        """The person's language, which we need only when we have something to say ourselves."""
        said = [
            turn.text
            for turn in (*conversation.history, conversation.message)
            if turn.role == "user"
        ]
        *before, last = [text for text in said if text] or [""]
        exchange = exchange_of(own_words(last), [("user", text) for text in before[-1:]])
        return self.scorer._language(exchange) if last else None

    def _decide(
        self,
        conversations: Sequence[Conversation],
        force: str | None,
        explain: bool,
        scores: Scores,
    ) -> list[Routed]:
        messages = [self._message(each, force, scores) for each in conversations]
        routed = self._route(messages, force, explain, scores)
        if rising := [at for at, each in enumerate(routed) if _outgrows_quick(each)]:
            in_auto = [messages[at]._replace(config=self.config_for("auto")) for at in rising]
            for at, risen in zip(rising, self._route(in_auto, force, explain, scores), strict=True):
                routed[at] = Routed(amend(risen.decision, "escalated"), risen.analysis)
        self._scored.update(scores.new)
        return self._with_sources(routed, force) if self._chooses_sources else routed

    def _message(self, conversation: Conversation, force: str | None, scores: Scores) -> _Message:
        config = self.config_for(mode_of(conversation, self.config))
        where = search_in(conversation, config)
        if self.chooser.leaves_nothing(where):
            hints = conversation.hints.model_copy(update={"sources": 0})
            conversation = replace(conversation, hints=hints)
        if force or self._is_on:
            return _Message(conversation, config, where, force)
        if (shadow := self.shadow) is None:
            route = self.chosen.route if self.chosen else self.config.rollout.route
            return _Message(conversation, config, where, route)

        def ours() -> Decision:
            # The file records what we choose unaided, so the selector is not called.
            alone = replace(self, shadow=None, chooser=self.chooser.without_selector(), unserved={})
            alone = replace(alone, asked=None, only_watches=False, chosen=None)
            return alone._decide([conversation], None, False, scores)[0].decision

        def old() -> OldChoice:
            theirs = self.chosen or shadow.ask(conversation, self.routes, self.chooser.names)
            shadow.record(conversation, theirs, ours)
            return theirs

        theirs = self._once(old, conversation.as_given)
        return _Message(conversation, config, where, theirs.route, theirs.source)

    def _route(
        self, messages: Sequence[_Message], force: str | None, explain: bool, scores: Scores
    ) -> list[Routed]:
        shortcuts = [self._shortcut(message, force) for message in messages]
        claims = self._claims(messages, shortcuts)
        for at, (name, chance, _) in claims.items():
            if name and name not in self.unserved:
                shortcuts[at] = claimed(name, chance, messages[at].config)
        wanted = [
            ToAnalyse(each.conversation, each.config, self._extent(each, decision, explain))
            for each, decision in zip(messages, shortcuts, strict=True)
        ]
        analyses = self._analyse(wanted, scores)
        routed = []
        for message, decision, analysis in zip(messages, shortcuts, analyses, strict=True):
            conversation, config, where, _, source = message
            if decision is None:
                decision = policy(analysis, config)
                if self.arbiter and not config.reasoning.one_call:
                    sources, timed_out = self.chooser.sources, scores.timed_out
                    case = (decision, analysis, conversation, config, sources, timed_out)
                    settle = partial(self.arbiter.settle, *case)
                    decision = self._once(settle, conversation.as_given, decision)
                decision = self._available(decision, config.routing.disabled)
            else:
                decision = completed(decision, analysis, config)
            if where != "smart":
                decision = amend(decision, search_in=where)
            if source and decision.route in SEARCHING:
                is_permitted = source in self.chooser.permitted(where, decision.route)
                decision = amend(decision, sources=(source,) if is_permitted else ())
            routed.append(Routed(decision, analysis))
        for at, claim in claims.items():
            routed[at] = routed[at]._replace(decision=self._noting(claim, routed[at].decision))
        return routed

    def _claims(
        self, messages: Sequence[_Message], shortcuts: Sequence[Decision | None]
    ) -> "dict[int, Claim]":
        if self.claimer is None:
            return {}
        words = {
            at: message.conversation.words
            for at, message in enumerate(messages)
            if message.imposed is None and may_be_claimed(shortcuts[at])
        }
        ask = partial(self.claimer.claims, list(words.values()), self.config.providers.timeout)
        claims = zip(words, self._once(ask, "claims", words, self.routes), strict=True)
        return {at: claim for at, claim in claims if yields_to(shortcuts[at], claim.chance)}

    def _noting(self, claim: "Claim", decision: Decision) -> Decision:
        if claim.route is None or claim.route not in self.unserved:
            return amend(decision, *claim.flags)
        remark = f"; {self.unserved[claim.route]}, to which it belongs"
        return amend(decision, *claim.flags, "route_unavailable", remark=remark)

    def _analyse(self, messages: Sequence[ToAnalyse], scores: Scores) -> list[Analysis]:
        if all(message.extent == "words" for message in messages):
            return list(map(as_it_stands, messages))
        return (analyse if self.scorer._reads_history else analyse_by_rules)(messages, scores)

    def _shortcut(self, message: _Message, force: str | None) -> Decision | None:
        conversation, config, _, imposed, _ = message
        if force:
            return self._available(unscored(force, "The application chose this route.", config), ())
        if imposed is None:
            decision = shortcut(conversation, config)
        elif self.shadow:
            decision = unscored(imposed, "The old router chose this route.", config, "shadow")
        else:
            decision = unscored(imposed, "Routing is switched off.", config, "off")
        return decision and self._available(decision, config.routing.disabled)

    def _extent(self, message: _Message, decided: Decision | None, explain: bool) -> Extent:
        """No model runs for a message that is already decided, unless its search needs one."""
        needs_a_tier = self._is_on and message.imposed == "retrieve"
        if decided is None or needs_a_tier:
            return "signals"
        is_free = self._is_on and not self.replaced_signals  # no provider is called for a query
        if decided.route == "direct" or not (explain or is_free or self._chooses_sources):
            return "words"
        may_point = self._is_on and self.chooser.sources and message.conversation.has_document
        return "signals" if may_point else "query"

    def _available(self, decision: Decision, disabled: Collection[str]) -> Decision:
        route = decision.route
        if route in disabled:
            return fall_back(decision, f"{route} is switched off")
        if route in self.unserved and decision.tier != "trivial":  # small talk suits no source
            return fall_back(decision, self.unserved[route])
        return decision

    def _with_sources(self, routed: list[Routed], force: str | None) -> list[Routed]:
        alike: dict[tuple[str, SearchIn], list[int]] = defaultdict(list)
        for at, (decision, _) in enumerate(routed):
            if decision.route in SEARCHING and not decision.sources:
                alike[decision.mode, decision.search_in].append(at)
        for (mode, where), group in alike.items():
            config = self.config_for(mode)
            has_direct = not force and "direct" not in (*config.routing.disabled, *self.unserved)
            queries = [self._query(*routed[at]) for at in group]
            among = (
                [self.chooser.permitted(where, route) for route in SEARCHING]
                if self.asked is not None
                else []
            )
            choose = partial(self.chooser.choose, queries, where, config)
            choices = self._once(choose, queries, mode, among)
            for at, choice in zip(group, choices, strict=True):
                decision, analysis = routed[at]
                routed[at] = Routed(placed(decision, choice, has_direct, config), analysis)
        return routed

    def _query(self, decision: Decision, analysis: Analysis) -> Query:
        text = None if "redaction_failed" in decision.flags else analysis.subject
        # "Summarise this" is near no source. Nor is anything turned away until we are on.
        has_subject = bool(analysis.words) and not analysis.points_at_a_document
        route: Route = "decompose" if decision.route == "decompose" else "retrieve"
        return Query(text, route, analysis.earlier, has_subject and self._is_on)

    def _in_time(self, conversations: Sequence[Conversation]) -> AbstractContextManager[None]:
        """Every wait for a provider ends by the deadline, and the decision does without it."""
        if not self.calls_out:
            return nullcontext()
        modes = {mode_of(each, self.config) for each in conversations}
        limits = [self.config_for(mode).halting.deadline or 0 for mode in modes]
        return deadline(max(limits, default=0) if all(limits) else None, len(conversations))

    def _has_counted(self, conversations: Sequence[Conversation]) -> bool:
        mine = object()
        return self._once(lambda: mine, "count", [c.as_given for c in conversations]) is not mine

    def _scores(self) -> Scores:
        return Scores(self.scorer, ChainMap(self._scored, self.known), self.timed_out)  # type: ignore[arg-type]

    def _once(self, ask: Callable[[], T], *about: object) -> T:
        """The parts that decide in one turn, such as an edge and a node, share what was `asked`."""
        if self.asked is None:
            return ask()
        if (key := repr(about)) not in self.asked:
            self.asked[key] = ask()
        answer: T = self.asked[key]
        return answer

    @property
    def _scored(self) -> dict[Exchange, Measurement]:
        return self._once(dict, "scores")

    @property
    def _chooses_sources(self) -> bool:
        return bool(self.chooser.sources) and not self.only_watches

    @property
    def _is_on(self) -> bool:
        return self.shadow is None and self.config.rollout.state != "off"

    @property
    def calls_out(self) -> bool:
        """Whether a decision may wait for one of the user's functions."""
        compares = self.chooser.sources or self.claimer
        return bool(compares or self.arbiter or self.shadow or self.replaced_signals)

    @property
    def routes(self) -> list[str]:
        """The names of the application's own."""
        return [route.name for route in self.claimer.routes] if self.claimer else []

    @property
    def replaced_signals(self) -> frozenset[str]:
        """Those that some provider other than the model gives."""
        return self.scorer._chains.replaced

    def config_for(self, mode: str) -> Config:
        if mode not in self.modes:
            self.modes[mode] = self.config._in_mode(mode)
        return self.modes[mode]

    def scorer_for(self, mode: str) -> Scorer:
        return self.scorer._under(self.config_for(mode))

    def prescored(self, conversations: Sequence[Conversation]) -> "Engine":
        """A copy that has already scored these messages, in one go."""
        if not self._is_on:
            return self
        config, scores = self.config, self._scores()
        wanted = [ToAnalyse(each, config) for each in conversations if not shortcut(each, config)]
        with self._in_time(conversations):
            self._analyse(wanted, scores)
        known = {**self.known, **scores.new}
        return replace(self, known=known, timed_out=frozenset(scores.timed_out))

    def with_model(self, model: Model) -> "Engine":
        return replace(self, scorer=self.scorer._trying(model))

    def with_settings(self, **settings: Any) -> "Engine":
        """The same parts, under these settings laid over the current ones."""
        config = Config(**merge(self.config.model_dump(), settings))
        return replace(self, config=config, scorer=self.scorer._under(config), modes={})

    def without(self, *routes: Route) -> "Engine":
        """In every mode too, since a mode may have a list of its own."""

        def disabling(config: Config) -> dict[str, Any]:
            return {"routing": {"disabled": (*config.routing.disabled, *routes)}}

        modes = {mode: disabling(self.config_for(mode)) for mode in self.config.modes}
        return self.with_settings(**disabling(self.config), modes=modes)

    def with_routes(self, given: Iterable[own.Route], embedder: Any = None) -> "Engine":
        """With these routes too. The router's own embedder comes first, if it has one."""
        declared = self.claimer.routes if self.claimer else own.configured(self.config)
        if not (routes := own.joined(declared, given)):
            return self
        # Imported late, since NumPy is slow to import.
        from lag_router._own_routes.claims import Claimer
        from lag_router._scoring.taught import taught_labels

        own.check_apart((route.name for route in routes), self.chooser.names)
        embedder = embedder if self.chooser.embedder is None else self.chooser.embedder
        if self.claimer and {*routes} == {*declared} and embedder is self.claimer.embedder:
            return self  # and its vectors still serve
        claimer = Claimer(routes, embedder, self.gateway, taught_labels(self.config))
        return replace(self, claimer=claimer)

    def choosing_among(self, keys: Iterable[Key], embedder: Any = None) -> "Engine":
        return replace(self, chooser=self.chooser.of(keys, embedder, self.config))

    def choosing_by_route(
        self,
        retrieve: Collection[Key],
        decompose: Collection[Key],
        embedder: Any,
        unserved: Mapping[str, str],
    ) -> "Engine":
        """Each route chooses among its own sources, or if it has none, among the other's.

        `unserved` says why a route has no target. A message that has no source yet, being direct
        or unclear, then falls to `retrieve` in time to get one.
        """
        chooser = self.chooser.of([*retrieve, *decompose], embedder, self.config)
        chooser = chooser.among([*map(name_of, retrieve or decompose)], ["retrieve"])
        chooser = chooser.among([*map(name_of, decompose or retrieve)], ["decompose"])
        own.check_apart(self.routes, chooser.names)
        early = {route: why for route, why in unserved.items() if route not in SEARCHING}
        return replace(self, chooser=chooser, unserved=early)

    def may_ask_selector(self, decision: Decision) -> bool:
        """An application's selector is most often an LLM."""
        return not self.config_for(decision.mode).reasoning.one_call

    def excluded_sources(self, decision: Decision) -> set[str]:
        return self.chooser.excluded(decision.search_in)


def _outgrows_quick(routed: Routed) -> bool:
    """Quick mode has no tools, so a message that needs one is routed again in auto."""
    decision, analysis = routed
    return decision.mode == "quick" and (
        decision.route in SEARCHING or asks_for_a_tool(analysis.words)
    )


def _described(decision: Decision) -> dict[str, Any]:
    shown = decision.model_dump(include={"route", "tier", "mode", "flags", "sources"})
    return shown | decision.complexity.model_dump()
