"""What goes around the policy: the rollout, the mode, the sources and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from time import perf_counter
from typing import Any

from lag_router._config import Config
from lag_router._routing.arbiter import Arbiter
from lag_router._routing.chooser import Chooser, Routed
from lag_router._routing.conversation import Conversation
from lag_router._routing.meaning import Meaning, Measure, in_context
from lag_router._routing.placing import permitted, place
from lag_router._routing.policy import Arbitrate, decide, fall_back, unscored
from lag_router._routing.shadow import Shadow
from lag_router._routing.small_talk import asks_for_a_tool
from lag_router._routing.steering import search_in
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.scorer import Measurement, Scorer
from lag_router._types import SEARCHING, Decision, Route


@dataclass(frozen=True)
class Decider:
    config: Config
    scorer: Scorer
    chooser: Chooser
    gateway: Gateway
    arbiter: Arbiter | None = None
    shadow: Shadow | None = None
    known: dict[str, Measurement] = field(default_factory=dict)  # scored ahead, as a batch
    hung: frozenset[Any] = frozenset()  # the providers that timed out in that batch
    modes: dict[str, Config] = field(default_factory=dict)

    @property
    def _is_on(self) -> bool:
        return self.shadow is None and self.config.rollout.state != "off"

    def config_for(self, mode: str) -> Config:
        if mode not in self.modes:
            self.modes[mode] = self.config._in_mode(mode)
        return self.modes[mode]

    def primed(self, conversations: Sequence[Conversation]) -> "Decider":
        texts = list({c.text: None for c in conversations if c.text and not c.is_small_talk})
        if not texts or not self._is_on:
            return self
        hung: set[Any] = set()
        known = dict(zip(texts, self.scorer._measure(texts, hung), strict=True))
        return replace(self, known=known, hung=frozenset(hung))

    def decide(
        self, conversations: Sequence[Conversation], force: Route | None, *, explain: bool = False
    ) -> list[Routed]:
        """With `explain`, each also says what to search for, even where the route was forced."""
        if not (self.gateway.reports and conversations):
            return self._decide(conversations, force, explain)
        monitor, started = self.gateway.monitor, perf_counter()
        with monitor.span("decide") as attributes:
            routed = self._decide(conversations, force, explain)
            attributes |= _described(routed[0].decision) if len(routed) == 1 else {}
            attributes["messages"] = len(routed)
        seconds = (perf_counter() - started) / len(routed)
        for each in routed:
            monitor.count("requests")
            monitor.count("routes", each.decision.route, each.decision.tier)
            monitor.time("request", seconds)
        return routed

    def _decide(
        self, conversations: Sequence[Conversation], force: Route | None, explain: bool
    ) -> list[Routed]:
        decider = self.primed(conversations) if len(conversations) > 1 and not force else self
        routed = [decider._route(each, force, explain) for each in conversations]
        if self.chooser.sources:
            return place(self.chooser, routed, self.config_for, self.gateway)
        return routed

    def _route(self, conversation: Conversation, force: Route | None, explain: bool) -> Routed:
        mode = conversation.command or conversation.hints.mode or self.config.routing.mode
        config, measure = self.config_for(mode), self._measurer()
        where = search_in(conversation, config)
        if config.small_talk.phrases or config.small_talk.patterns:
            conversation = replace(conversation, more_small_talk=config.small_talk.expressions)
        if where != "smart" and self.chooser.sources and not permitted(self.chooser, where):
            hints = conversation.hints.model_copy(update={"sources": 0})
            conversation = replace(conversation, hints=hints)

        is_ours = not force and self._is_on
        policy: Callable[[Config], Decision]
        if force or is_ours:
            arbitrate = self._arbitrator(conversation)
            policy = partial(decide, conversation, measure, force=force, arbitrate=arbitrate)
        else:
            policy = self._not_ours(conversation)

        decision = _under(config, policy, force)
        if mode == "quick" and (decision.route in SEARCHING or asks_for_a_tool(conversation.text)):
            risen = _under(self.config_for("auto"), policy, force)
            decision = risen.model_copy(update={"flags": (*risen.flags, "escalated")})
        if not is_ours or "rule" in decision.flags:
            force = decision.route  # so that being off topic can't change it
        if where != "smart":
            decision = decision.model_copy(update={"search_in": where})

        explain = explain or bool(self.chooser.sources)
        if not explain or decision.route == "direct" or not conversation.text:
            return Routed(conversation, decision, Meaning(conversation.text), force)
        meaning = in_context(conversation, measure, self.config_for(decision.mode).routing)
        return Routed(conversation, decision, meaning, force)

    def _arbitrator(self, conversation: Conversation) -> Arbitrate | None:
        """A message that rises from quick is decided twice, but the arbiter is asked once."""
        if self.arbiter is None:
            return None
        return cache(partial(self.arbiter, conversation, self.chooser.sources))

    def _not_ours(self, conversation: Conversation) -> Callable[[Config], Decision]:
        if self.shadow is None:
            route = self.config.rollout.route
            return lambda config: unscored(route, "Routing is switched off.", config, "off")

        def ours() -> Decision:
            return replace(self, shadow=None)._decide([conversation], None, False)[0].decision

        route = self.shadow.route(conversation, ours)
        return lambda config: unscored(route, "The old router chose this route.", config, "shadow")

    def _measurer(self) -> Measure:
        """For one decision: the policy may ask about a text twice, but it is scored once."""
        known: dict[str, Measurement] = {}
        hung = set(self.hung)

        def measure(text: str) -> Measurement:
            if text not in known:
                known[text] = self.known.get(text) or self.scorer._measure([text], hung)[0]
            return known[text]

        return measure


def _under(config: Config, policy: Callable[[Config], Decision], force: Route | None) -> Decision:
    decision = policy(config)
    if not force and decision.route in config.routing.disabled:
        return fall_back(decision, f"{decision.route} is switched off")
    return decision


def _described(decision: Decision) -> dict[str, Any]:
    shown = decision.model_dump(include={"route", "tier", "mode", "flags", "sources"})
    return shown | decision.complexity.model_dump()
