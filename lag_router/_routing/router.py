"""The Router: checks its arguments, runs the scorer, and applies the policy."""

import asyncio
from collections import ChainMap
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from lag_router._config import Config
from lag_router._config.sources import merge
from lag_router._errors import InputError, as_list
from lag_router._routing.chooser import Chooser, Routed, Selector
from lag_router._routing.conversation import Conversation
from lag_router._routing.meaning import Meaning, Measure, in_context
from lag_router._routing.policy import decide, fall_back
from lag_router._routing.sources import Source
from lag_router._scoring.scorer import Measurement, Scorer
from lag_router._types import ROUTES, Content, Decision, History, Provider, Route


class Router:
    """Decides what a message needs. It keeps no state, so threads can share one.

    With `sources`, a decision that searches also says where. They are compared by `embedder`, or
    else by BM25, and `selector(question, sources)` names one where the best are close.

    `scope`, `depth` and `ambiguity` each replace one of the model's signals with a function from
    the message to a non-negative number.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        sources: Iterable[Source] = (),
        embedder: Any = None,
        selector: Selector | None = None,
        scope: Provider | None = None,
        depth: Provider | None = None,
        ambiguity: Provider | None = None,
    ) -> None:
        if not isinstance(config, Config | None):
            raise InputError(
                f"Router takes a Config, not {type(config).__name__}. "
                "Use Config(**settings) for a dict, or Config.load(path) for a file."
            )
        self.config = config or Config()
        given = {"scope": scope, "depth": depth, "ambiguity": ambiguity}
        self.scorer = Scorer(self.config, {k: v for k, v in given.items() if v is not None})
        self._chooser = Chooser(sources, embedder, selector, self.config)
        self._known: dict[str, Measurement] = {}

    def load(self) -> Self:
        """Load and verify the model, and embed the sources, now rather than at first use."""
        self.scorer._model()
        self._chooser.load()
        return self

    def route(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Decision:
        """Decide on one message. `history` holds the earlier turns, oldest first."""
        conversation = Conversation.read(message, history)
        if self._chooser.sources:
            return self._understand(conversation, force)[0]
        return self._decide(conversation, force, self._measurer())

    async def aroute(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Decision:
        """Decide in a worker thread, so that the model never blocks the event loop."""
        return await asyncio.to_thread(self.route, message, history, force)

    def route_batch(
        self,
        texts: Iterable[Content],
        histories: Iterable[History | None] | None = None,
        force: Route | None = None,
    ) -> list[Decision]:
        """Decide on many messages at once. Each gets the decision that it would get alone."""
        texts = as_list(texts, "texts")
        histories = [None] * len(texts) if histories is None else as_list(histories, "histories")
        if len(histories) != len(texts):
            raise InputError(
                f"Got {len(histories)} histories for {len(texts)} texts. Give one for each."
            )
        conversations = list(map(Conversation.read, texts, histories))
        primed = self if force else self._primed(conversations)
        if self._chooser.sources:
            routed = [primed._routed(each, force) for each in conversations]
            return self._chooser.place(routed, self.config)
        return [primed._decide(each, force, primed._measurer()) for each in conversations]

    def _decide(
        self, conversation: Conversation, force: Route | None, measure: Measure
    ) -> Decision:
        check_force(force)
        decision = decide(conversation, measure, self.config, force)
        if not force and decision.route in self.config.routing.disabled:
            return fall_back(decision, f"{decision.route} is switched off")
        return decision

    def _understand(
        self, conversation: Conversation, force: Route | None
    ) -> tuple[Decision, Meaning]:
        routed = self._routed(conversation, force)
        (decision,) = self._chooser.place([routed], self.config)
        return decision, routed.meaning

    def _routed(self, conversation: Conversation, force: Route | None) -> Routed:
        """A forced route skips the policy, but its search still needs the history read."""
        measure = self._measurer()
        decision = self._decide(conversation, force, measure)
        if decision.route == "direct" or not conversation.text:
            return Routed(conversation, decision, Meaning(conversation.text), force)
        meaning = in_context(conversation, measure, self.config.routing)
        return Routed(conversation, decision, meaning, force)

    def _primed(self, conversations: Iterable[Conversation]) -> "Router":
        """A copy that has already scored these messages, in one go."""
        texts = list({c.text: None for c in conversations if c.text and not c.is_small_talk})
        primed = copy(self)
        primed._known = dict(zip(texts, self.scorer._measure(texts), strict=True)) if texts else {}
        return primed

    def _measurer(self) -> Measure:
        """For one decision: the policy may ask about a text twice, but it is scored once."""
        known = ChainMap({}, self._known)

        def measure(text: str) -> Measurement:
            if text not in known:
                (known[text],) = self.scorer._measure([text])
            return known[text]

        return measure

    def _with(self, **settings: Any) -> "Router":
        """The same providers, under these settings laid over the current ones."""
        config = Config(**merge(self.config.model_dump(), settings))
        providers: dict[str, Any] = self.scorer._providers
        changed = Router(config, **providers)
        changed._chooser, changed._known = self._chooser, self._known
        return changed

    def _choosing_with(self, chooser: Chooser) -> "Router":
        changed = copy(self)
        changed._chooser = chooser
        return changed

    def _without(self, *routes: Route) -> "Router":
        return self._with(routing={"disabled": (*self.config.routing.disabled, *routes)})


def check_force(force: object) -> None:
    if force is not None and force not in ROUTES:
        raise InputError(f"force should be None or one of {', '.join(ROUTES)}, not {force!r:.60}.")


def router_or_default(router: Router | None) -> Router:
    if not isinstance(router, Router | None):
        raise InputError(
            f"router= takes a Router, such as Router(config), not {type(router).__name__}."
        )
    return router or Router()
