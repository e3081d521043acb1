"""One message's run: its decision, settings, clock and bill. Every call goes through it."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Any

from lag_router._calls import HungCalls, OverloadedError
from lag_router._errors import InputError
from lag_router._llm import LLMCall, tallied
from lag_router._reasoning.answer import Answer, Event, Usage
from lag_router._reasoning.prompts import Messages, Prompts
from lag_router._reasoning.sayings import Sayings, sayings_in
from lag_router._reasoning.services import (
    Call,
    CallTimeoutError,
    Flow,
    Models,
    Service,
    Services,
    Write,
    model_for,
)
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import Hints
from lag_router._routing.path import Routed
from lag_router._routing.router import Router, engine_of
from lag_router._sources.choose import Choice
from lag_router._telemetry import log_fallback
from lag_router._thinking import ThinkingFilter
from lag_router._types import Complexity, Decision, Route


class DeadlineError(TimeoutError):
    """The time for the steps is up."""


class Run:
    conversation: Conversation

    def __init__(self, router: Router, services: Services, prompts: Prompts, hints: Hints) -> None:
        self.services = services
        self.prompts = prompts
        self.hints = hints
        self.flags: set[str] = set()
        self.chooses_sources = None not in services.search
        self.engine = engine_of(router)
        self._router = router
        self._started = monotonic()
        self._llm_calls: list[LLMCall] = []

    def route(self, conversation: Conversation, force: Route | None) -> Flow[Routed]:
        """The engine keeps to the deadline by itself, so that it can still decide."""
        asked = self._llm_calls, self.engine.understand, conversation, force
        routed: Routed = yield Call(tallied, asked)
        return routed

    def adopt(self, decision: Decision) -> None:
        """Take on its mode's settings, its tier's, and the sources that it may search."""
        self.decision = decision
        self.config = self.engine.config_for(decision.mode)
        if self.config.reasoning.one_call:
            self.services = self.services.for_one_call()
        self.tier = self._router.settings_for(decision)
        self.prompts = replace(self.prompts, budget=self.config.budget)
        is_shut_out = self.engine.chooser.leaves_nothing(decision.search_in)
        self.may_search = self.hints.sources != 0 and not is_shut_out

    @cached_property
    def sayings(self) -> Sayings:
        return sayings_in(self.engine.language_of(self.conversation))

    def choose_sources(self, query: str) -> Choice:
        return self.engine.chooser.for_step(query, self.decision.search_in, self.config)

    def score(self, question: str) -> Flow[Complexity]:
        score = self.engine.scorer_for(self.decision.mode).score
        load: Complexity = yield from self.call("scorer", tallied, self._llm_calls, score, question)
        return load

    def call(self, part: Hashable, service: Service, *arguments: Any) -> Flow[Any]:
        """Allow the call its timeout, or what is left before the deadline if that is less."""
        left = self._time_left()
        seconds = min(left, self.config.halting.timeout or math.inf)
        try:
            timeout = None if seconds == math.inf else seconds
            return (yield Call(service, arguments, timeout, self._hung(part)))
        except CallTimeoutError:
            if seconds == left:
                raise DeadlineError from None
            raise

    def chat(self, models: Models, prompt: Messages) -> Flow[str]:
        """Any LLM call but the final one."""
        self._time_left()  # a call that is never made is not counted
        self._llm_calls.append(call := LLMCall(prompt))
        tier = self.decision.tier
        llm = model_for(models, tier, self.config)
        said = call.read((yield from self.call(("step_llm", tier), llm, prompt)))
        if call.fault:
            self.flags.add(f"step_reply_{call.fault}")
        return said

    def write(self, prompt: Messages) -> Flow[str]:
        """The final LLM call, which streams, and which the deadline doesn't cut short."""
        if self.services.write is None:
            raise InputError("Writing an answer needs llm=. Without one, use gather().")
        self._llm_calls.append(call := LLMCall(prompt))
        tier, shown = self.decision.tier, ThinkingFilter()
        llm = model_for(self.services.write, tier, self.config)
        request = Call(llm, (prompt,), self.config.halting.timeout, self._hung(("llm", tier)))
        yield Write(request, lambda piece: shown.feed(call.receive(piece)))
        if rest := shown.feed("", is_last=True):
            yield Event("token", rest)
        said = call.said.lstrip()
        if call.fault or not said:
            self.flags.add(f"reply_{call.fault or 'empty'}")
        return said

    def note(self, what: str, error: Exception, instead: str) -> None:
        """Flag and log a fault that the run survives."""
        is_late = isinstance(error, TimeoutError | OverloadedError)
        self.flags.add(f"{what}_{'timeout' if is_late else 'failed'}")
        log_fallback(f"The {what}", error, instead, private=self.engine.gateway.redacts)

    def up_to_date(self, answer: Answer) -> Answer:
        """With all that has been flagged and spent so far."""
        flags = answer.flags or answer.decision.flags
        counts = [call.tokens() for call in self._llm_calls]
        sent, written, estimates = map(sum, zip((0, 0, 0), *counts, strict=True))
        usage = Usage(len(counts), sent, written, monotonic() - self._started, bool(estimates))
        return replace(answer, flags=(*flags, *sorted(self.flags.difference(flags))), usage=usage)

    def report(self, found: Answer, started_ns: int) -> None:
        outcome = {"halt": found.halt, "steps": len(found.steps), "passages": len(found.sources)}
        self.engine.gateway.monitor.count("halts", found.halt)
        self.engine.gateway.monitor.past_span("gather", started_ns, outcome)

    def _time_left(self) -> float:
        left = self._started + (self.config.halting.deadline or math.inf) - monotonic()
        if left <= 0:
            raise DeadlineError
        return left

    def _hung(self, part: Hashable) -> HungCalls:
        """The router keeps the count, since a framework makes new services for each message."""
        return self.engine.gateway.hung["loop", part]
