"""What traffic costs in LLM calls and money: with us, and in three other ways."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from lag_router._config.operations import Telemetry
from lag_router._llm import LLMCall, tallied
from lag_router._reasoning.services import nearest_key, own_key
from lag_router._routing.arbiter import Arbiter
from lag_router._routing.conversation import Conversation
from lag_router._routing.engine import Engine
from lag_router._routing.path import Routed
from lag_router._routing.policy import unscored
from lag_router._routing.router import Router, with_engine
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.vectors import Array
from lag_router._traffic.rows import Row
from lag_router._tuning.prices import Assumptions, Price
from lag_router._tuning.rehearsal import Rehearsal
from lag_router._types import ROUTES, TIERS, amend

_WAYS = ("lag_router", "llm_router", "always_retrieve", "always_decompose")
_ROUTE_TOKENS = 5  # in an LLM router's reply
_ROUTER_TURNS = 4  # of the history, that an LLM router reads
# Of each kind of message, the first are all rehearsed. After those, one stands for its neighbours.
_ALL_OF_THE_FIRST, _THEN_ONE_IN = 200, 20


class Ledger:
    """Adds up bills. A bill is a pair: the LLM calls, and what they cost."""

    def __init__(
        self, router: Router, engine: Engine, prices: Mapping[str, Price], assumed: Assumptions
    ) -> None:
        self._router, self._engine = with_engine(router, engine), engine
        self._searching_once = with_engine(router, engine.without("decompose"))
        self._given, self._assumed = prices, assumed
        self._prices = prices or {"standard": Price(0, 0)}
        self._router_price = self._price_of(assumed.router_model)
        self._unrouted_prices: Mapping[str, Price] = dict.fromkeys(
            TIERS, self._price_of(assumed.single_model)
        )
        # A gateway of its own, or the stand-in's opinions would reach the router's cache.
        unwatched = Gateway(engine.config.model_copy(update={"telemetry": Telemetry()}))
        self._arbiter = Arbiter(lambda _: "retrieve", unwatched, engine.config.providers.timeout)
        self._totals = np.zeros((len(_WAYS), 2))
        self._kinds: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, Array] = {}

    def add(self, row: Row, routed: Routed) -> None:
        decision, analysis = routed
        kind = (decision.route, decision.tier, decision.mode, decision.flags, row.hops)
        key = (*kind, analysis.relation, bool(analysis.earlier), bool(analysis.words))
        if self._kinds[key] < _ALL_OF_THE_FIRST or self._kinds[key] % _THEN_ONE_IN == 0:
            self._latest[key] = self._bills(row, routed)
        self._kinds[key] += 1
        self._totals += self._latest[key]
        if self._assumed.arbiter and self._engine.arbiter is None:
            self.add_routing(self._arbiters_calls(row, routed))

    def add_routing(self, calls: Iterable[LLMCall]) -> None:
        """Those that the router itself made, as to its arbiter."""
        for call in calls:
            self._totals[0] += 1, self._router_price.of(*call.tokens()[:2])

    def figures(self) -> dict[str, Any]:
        calls = dict(zip(_WAYS, self._totals[:, 0].round().astype(int).tolist(), strict=True))
        costs = (1000 * self._totals[:, 1] / self._kinds.total()).tolist()
        ours = calls.pop("lag_router")
        has_arbiter = self._assumed.arbiter or self._engine.arbiter is not None
        return {
            "llm_calls": ours,
            "llm_calls_saved": {way: count - ours for way, count in calls.items()},
            "cost": dict(zip(_WAYS, costs, strict=True)) if self._given else None,
            "prices": {name: price._asdict() for name, price in self._given.items()},
            "assumptions": self._assumed.model_dump() | {"arbiter": has_arbiter},
        }

    def warn_of_missing_prices(self) -> None:
        config = self._engine.config
        unpriced = (t for t in TIERS if self._given and not own_key(self._given, t, config))
        for model in dict.fromkeys(getattr(config.tiers, tier).model for tier in unpriced):
            warnings.warn(
                f"The {model} model has no price, so the nearest one that has is taken to answer "
                f"its messages. If you use it, add --price {model}=INPUT/OUTPUT.",
                stacklevel=1,
            )

    def _bills(self, row: Row, routed: Routed) -> Array:
        decision, analysis = routed
        config = self._engine.config_for(decision.mode)
        conversation = Conversation.read(row.text, row.history, config.budget.message)
        assumed = self._assumed
        if row.hops is not None:
            steps = min(max(row.hops, 1), config.halting.t_max)
            assumed = assumed.model_copy(update={"steps": steps})

        def bill(router: Router, routed: Routed, prices: Mapping[str, Price]) -> Array:
            total = np.zeros(2)
            for is_answered, share in (True, 1 - assumed.unanswered), (False, assumed.unanswered):
                if not share:
                    continue
                rehearsal = Rehearsal(router, routed, assumed, is_answered)
                for tier, *tokens in rehearsal.calls_for(conversation):
                    total += share, share * prices[nearest_key(prices, tier, config)].of(*tokens)
            return total

        def always(route: str, router: Router) -> Array:
            forced = Routed(unscored(route, "", config), analysis)
            return bill(router, forced, self._unrouted_prices)

        if decision.route not in ROUTES:  # we can't know what the application does there
            decision = amend(decision, route="direct")
        ours = bill(self._router, Routed(decision, analysis), self._prices)
        asking = np.array([1, self._cost_of_asking_an_llm(conversation)])
        unrouted = always("retrieve", self._searching_once), always("decompose", self._router)
        return np.array([ours, ours + asking, *unrouted])

    def _cost_of_asking_an_llm(self, conversation: Conversation) -> float:
        turns = (*conversation.history[-_ROUTER_TURNS:], conversation.message)
        sent, *_ = LLMCall([{"content": turn.text} for turn in turns]).tokens()
        return self._router_price.of(self._assumed.router_tokens + sent, _ROUTE_TOKENS)

    def _arbiters_calls(self, row: Row, routed: Routed) -> list[LLMCall]:
        """A command has no arbiter to call, so a stand-in is asked and its opinion dropped."""
        (decision, analysis), engine = routed, self._engine
        config = engine.config_for(decision.mode)
        calls: list[LLMCall] = []
        if analysis.raw and "rule" not in decision.flags and not config.reasoning.one_call:
            case = Conversation.read(row.text, row.history), config, engine.chooser.sources
            tallied(calls, self._arbiter.settle, *routed, *case, set())
        return calls

    def _price_of(self, model: str) -> Price:
        config = self._engine.config
        tiers = (tier for tier in TIERS if own_key([model], tier, config))
        nearest = nearest_key(self._prices, next(tiers, "standard"), config)
        return self._prices[model if model in self._prices else nearest]
