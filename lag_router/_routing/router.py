"""The Router: checks its arguments, runs the scorer, and applies the policy."""

import asyncio
from collections.abc import Iterable
from typing import Self

from lag_router._config import Config
from lag_router._errors import InputError, as_list
from lag_router._routing.conversation import Conversation
from lag_router._routing.policy import decide, fall_back
from lag_router._scoring.scorer import Measurement, Scorer
from lag_router._types import ROUTES, Content, Decision, History, Provider, Route


class Router:
    """Decides what a message needs. It keeps no state, so threads can share one.

    `scope`, `depth` and `ambiguity` each replace one of the model's signals with a function from
    the message to a non-negative number.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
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

    def load(self) -> Self:
        """Load and verify the model now, rather than at the first message."""
        self.scorer._model()
        return self

    def route(
        self, message: Content, history: History | None = None, force: Route | None = None
    ) -> Decision:
        """Decide on one message. `history` holds the earlier turns, oldest first."""
        return self._decide([Conversation.read(message, history)], force)[0]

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
        return self._decide(list(map(Conversation.read, texts, histories)), force)

    def _decide(self, conversations: list[Conversation], force: Route | None) -> list[Decision]:
        check_force(force)
        texts = list({c.text: None for c in conversations if c.text and not c.is_small_talk})
        known = {}
        if len(texts) > 1 and not force:
            known = dict(zip(texts, self.scorer._measure(texts), strict=True))

        def measure(text: str) -> Measurement:
            return known.get(text) or self.scorer._measure([text])[0]

        decisions = [decide(each, measure, self.config, force) for each in conversations]
        disabled = () if force else self.config.routing.disabled
        return [
            fall_back(each, f"{each.route} is switched off") if each.route in disabled else each
            for each in decisions
        ]


def check_force(force: object) -> None:
    if force is not None and force not in ROUTES:
        raise InputError(f"force should be None or one of {', '.join(ROUTES)}, not {force!r:.60}.")


def router_or_default(router: Router | None) -> Router:
    if not isinstance(router, Router | None):
        raise InputError(
            f"router= takes a Router, such as Router(config), not {type(router).__name__}."
        )
    return router or Router()
