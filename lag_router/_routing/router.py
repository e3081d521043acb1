"""The Router: a shell that checks its arguments, round the Engine that decides."""

import asyncio
from collections.abc import Collection, Iterable
from copy import copy
from functools import partial
from typing import Any, Self

from lag_router._calls import off_loop
from lag_router._config import Config
from lag_router._config.steering import TierSettings
from lag_router._errors import InputError, as_list
from lag_router._own_routes.route import Route
from lag_router._routing.arbiter import Arbiter
from lag_router._routing.conversation import Conversation
from lag_router._routing.engine import Engine
from lag_router._routing.hints import GivenHints
from lag_router._routing.shadow import OldRouter, Shadow
from lag_router._scoring.chains import Chain
from lag_router._scoring.embeddings import configured_embedder
from lag_router._scoring.gateway import Gateway, Redactor
from lag_router._scoring.scorer import Scorer
from lag_router._sources.choose import Chooser, Selector
from lag_router._sources.source import Source
from lag_router._types import ROUTES, Content, Decision, History


class Router:
    """Decides what a message needs. It keeps no conversation state, so threads can share one.

    With `sources`, a decision that searches also says where. They are compared by `embedder`, or
    else by BM25, and `selector(question, sources)` names one where the best are close.

    With `routes`, a message that belongs to one of them gets its name as its route. `embedder`
    helps to judge that too.

    `scope`, `depth` and `ambiguity` each replace one of the model's signals with a function from
    the message to a non-negative number, or with a chain such as `["model", LLMDepth(llm)]`.

    `arbiter` is an LLM that settles close calls. `redact(text)` runs before any of these sees a
    text. `old_router(message, history)` still decides while the rollout is in shadow.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        routes: Iterable[Route] = (),
        sources: Iterable[Source] = (),
        embedder: Any = None,
        selector: Selector | None = None,
        scope: Chain | None = None,
        depth: Chain | None = None,
        ambiguity: Chain | None = None,
        arbiter: Any = None,
        redact: Redactor | None = None,
        old_router: OldRouter | None = None,
    ) -> None:
        if not isinstance(config, Config | None):
            raise InputError(
                f"Router takes a Config, not {type(config).__name__}. "
                "Use Config(**settings) for a dict, or Config.load(path) for a file."
            )
        config = config or Config()
        gateway, rollout = Gateway(config, redact), config.rollout
        embedder = configured_embedder(config.providers) if embedder is None else embedder
        given = {"scope": scope, "depth": depth, "ambiguity": ambiguity}
        self._engine = Engine(
            config,
            Scorer(config, {k: v for k, v in given.items() if v is not None}, embedder, gateway),
            Chooser(sources, embedder, selector, config, gateway),
            gateway,
            None if arbiter is None else Arbiter(arbiter, gateway, config.providers.timeout),
            Shadow(old_router, rollout, gateway) if rollout.state == "shadow" else None,
        ).with_routes(routes)

    @property
    def config(self) -> Config:
        return self._engine.config

    @property
    def scorer(self) -> Scorer:
        return self._engine.scorer

    def load(self) -> Self:
        """Load and verify the model, and embed the examples, now rather than at first use."""
        self.scorer._model()
        self._engine.chooser.load()
        if self._engine.claimer:
            self._engine.claimer.load()
        return self

    def route(
        self,
        message: Content,
        history: History | None = None,
        force: str | None = None,
        hints: GivenHints = None,
    ) -> Decision:
        """Decide on one message. `history` holds the earlier turns, oldest first."""
        check_force(force, self._engine.routes)
        conversation = Conversation.read(message, history, hints=hints)
        return self._engine.decide([conversation], force)[0].decision

    async def aroute(
        self,
        message: Content,
        history: History | None = None,
        force: str | None = None,
        hints: GivenHints = None,
    ) -> Decision:
        """Decide in a worker thread, so that the model never blocks the event loop."""
        run = off_loop if self._engine.calls_out else asyncio.to_thread
        return await run(partial(self.route, message, history, force, hints))

    def route_batch(
        self,
        texts: Iterable[Content],
        histories: Iterable[History | None] | None = None,
        force: str | None = None,
        hints: GivenHints = None,
    ) -> list[Decision]:
        """Decide on many messages at once. Each gets the decision that it would get alone."""
        check_force(force, self._engine.routes)
        texts = as_list(texts, "texts")
        histories = [None] * len(texts) if histories is None else as_list(histories, "histories")
        if len(histories) != len(texts):
            raise InputError(
                f"Got {len(histories)} histories for {len(texts)} texts. Give one for each."
            )
        asked = zip(texts, histories, strict=True)
        conversations = [Conversation.read(*each, hints=hints) for each in asked]
        return [routed.decision for routed in self._engine.decide(conversations, force)]

    def settings_for(self, decision: Decision) -> TierSettings:
        """The `model`, `tools` and `context` that the config gives its tier, in its mode."""
        if not isinstance(decision, Decision):
            raise InputError(
                f"settings_for takes a Decision, not {type(decision).__name__}. "
                "Decision.model_validate reads one back from a dict."
            )
        tiers = self._engine.config_for(decision.mode).tiers
        settings: TierSettings = getattr(tiers, decision.tier)
        return settings


def check_force(force: object, own_routes: Collection[str] = ()) -> None:
    if force is not None and force not in (known := (*ROUTES, *own_routes)):
        raise InputError(f"force should be None or one of {', '.join(known)}, not {force!r:.60}.")


def router_or_default(router: Router | None) -> Router:
    if not isinstance(router, Router | None):
        raise InputError(
            f"router= takes a Router, such as Router(config), not {type(router).__name__}."
        )
    return router or Router()


def engine_of(router: Router | None) -> Engine:
    return router_or_default(router)._engine


def with_engine(router: Router, engine: Engine) -> Router:
    """A copy of a router, which may be of the user's own class, with another engine."""
    changed = copy(router)
    changed._engine = engine
    return changed
