"""The parts that decide, and the variations of them that entry points need."""

from collections import ChainMap
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

from lag_router._calls import deadline
from lag_router._config import Config
from lag_router._config.layers import merge
from lag_router._own_routes import route as own
from lag_router._routing.analysis import ToAnalyse, as_it_stands
from lag_router._routing.arbiter import Arbiter
from lag_router._routing.asked import Asked
from lag_router._routing.conversation import Conversation, mode_of
from lag_router._routing.path import DecisionPath, Routed
from lag_router._routing.policy import shortcut
from lag_router._routing.shadow import Shadow
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.model import Model
from lag_router._scoring.scorer import Measurement, Scorer, Scores
from lag_router._scoring.wrappers import exchange_of, own_words
from lag_router._sources.choose import Chooser
from lag_router._sources.source import Key, name_of
from lag_router._types import SEARCHING, Decision, Exchange, OldChoice, Route

if TYPE_CHECKING:
    from lag_router._own_routes.claims import Claimer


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
    asked: Asked | None = None  # earlier in this turn
    only_watches: bool = False  # the application does as it did before, so no source is chosen
    chosen: OldChoice | None = None  # by its own selector, which then stands for the old router

    def decide(
        self, conversations: Sequence[Conversation], force: str | None, *, explain: bool = False
    ) -> list[Routed]:
        """With `explain`, each also says what to search for, even where the route was forced."""
        path = DecisionPath(self, self._scores(), force, explain)
        if not self._should_report(conversations):
            with self._in_time(conversations):
                return path.follow(conversations)
        monitor, started = self.gateway.monitor, perf_counter()
        with monitor.span("decide") as attributes, self._in_time(conversations):
            routed = path.follow(conversations)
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

    def _in_time(self, conversations: Sequence[Conversation]) -> AbstractContextManager[None]:
        """Every wait for a provider ends by the deadline, and the decision does without it."""
        if not self.calls_out:
            return nullcontext()
        modes = {mode_of(each, self.config) for each in conversations}
        limits = [self.config_for(mode).halting.deadline or 0 for mode in modes]
        return deadline(max(limits, default=0) if all(limits) else None, len(conversations))

    def _should_report(self, conversations: Sequence[Conversation]) -> bool:
        if not (self.gateway.reports and conversations):
            return False
        return not (self.asked and self.asked.is_repeat([each.as_given for each in conversations]))

    def _scores(self) -> Scores:
        known = ChainMap(self.asked.scores, self.known) if self.asked else self.known  # type: ignore[arg-type]
        return Scores(self.scorer, known, self.timed_out)

    @property
    def is_on(self) -> bool:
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
        if not self.is_on:
            return self
        config, scores = self.config, self._scores()
        wanted = [ToAnalyse(each, config) for each in conversations if not shortcut(each, config)]
        with self._in_time(conversations):
            DecisionPath(self, scores).analyse(wanted)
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


def _described(decision: Decision) -> dict[str, Any]:
    shown = decision.model_dump(include={"route", "tier", "mode", "flags", "sources"})
    return shown | decision.complexity.model_dump()
