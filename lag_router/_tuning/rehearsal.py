"""The real loop with a stand-in LLM and retriever, to see which calls a message would make."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import NamedTuple
from zlib import crc32

from lag_router._llm import BYTES_PER_TOKEN, LLMCall
from lag_router._manifest import encoder_manifest
from lag_router._reasoning.answer import Answer, Passage
from lag_router._reasoning.drivers import SyncDriver
from lag_router._reasoning.loop import respond
from lag_router._reasoning.prompts import Messages, Prompts, openings_with
from lag_router._reasoning.run import Run
from lag_router._reasoning.services import Call, Flow, Services
from lag_router._routing.conversation import Conversation
from lag_router._routing.path import Routed
from lag_router._routing.router import Router
from lag_router._tuning.prices import Assumptions
from lag_router._types import Complexity, Route, Tier

_QUESTION = "Which of the two products do you have in mind?"
_FACT = "The Harlow Viaduct"


class Rehearsed(NamedTuple):
    tier: Tier
    sent: int  # tokens
    written: int


class Rehearsal(Run):
    """A run whose decision is already made, and which reaches none of the user's functions."""

    def __init__(
        self, router: Router, routed: Routed, assumed: Assumptions, is_answered: bool = True
    ) -> None:
        """`is_answered` is what a second look finds."""
        plan = (f"{n}. What is known about part {n} of this?" for n in range(1, assumed.steps + 1))
        replies = {
            "write": _filler("Answer", assumed.answer_tokens),
            "clarify": _QUESTION,
            "rewrite": _QUESTION,
            "plan": "\n".join(plan),
            "read": _FACT,
            "look": _FACT if is_answered else "UNKNOWN",
        }
        llms = {name: partial(self._reply, reply) for name, reply in replies.items()}
        prompts = Prompts(openings_with(None), router.config.budget)
        services = Services({None: self._search}, **llms)  # type: ignore[arg-type]
        super().__init__(router, services, prompts, routed.analysis.hints)
        self._routed, self._assumed = routed, assumed
        self._searches = count()
        self._calls: list[Rehearsed] = []

    def calls_for(self, conversation: Conversation) -> Sequence[Rehearsed]:
        for _ in SyncDriver().events(respond(self, conversation, None, write=True)):
            pass
        return self._calls

    def route(self, conversation: Conversation, force: Route | None) -> Flow[Routed]:
        routed: Routed = yield Call(lambda: self._routed, ())
        return routed

    def score(self, question: str) -> Flow[Complexity]:
        """Each step of a plan is taken to be a plain look-up."""
        plain = encoder_manifest(self.config.model.folder).one_look_up
        load: Complexity = yield Call(self.config._weigh, (plain,))
        return load

    def report(self, found: Answer, started_ns: int) -> None:
        """Nothing was answered, so the application's metrics are left alone."""

    def _reply(self, reply: str, prompt: Messages) -> str:
        call = LLMCall(prompt)
        call.receive(reply)
        self._calls.append(Rehearsed(self.decision.tier, *call.tokens()[:2]))
        return reply

    def _search(self, query: str) -> list[Passage]:
        """Each query finds passages of its own, so that no search seems to be a repeat."""
        # A stand-in covers no question, so hops go on. Past those assumed, they find nothing.
        if next(self._searches) > self._assumed.steps * (self.decision.route == "decompose"):
            return []
        name, tokens = crc32(query.encode(errors="replace")), self._assumed.passage_tokens
        return [Passage(_filler(f"{name}{n}", tokens)) for n in range(self._assumed.passages)]


def _filler(word: str, tokens: int) -> str:
    return word.ljust(tokens * BYTES_PER_TOKEN, ".")
