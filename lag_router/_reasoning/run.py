"""One message's run: its decision, its settings and its clock. Every call goes out through it."""

import math
from dataclasses import replace
from time import monotonic
from typing import Any

from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer
from lag_router._reasoning.prompts import Messages, Prompts
from lag_router._reasoning.replies import as_text, cleaned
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
from lag_router._routing.hints import Hints
from lag_router._routing.router import Router, engine_of
from lag_router._sources.choose import Choice
from lag_router._telemetry import log_fallback
from lag_router._types import Decision


class DeadlineError(TimeoutError):
    """The time for the steps is up."""


class Run:
    def __init__(self, router: Router, services: Services, prompts: Prompts, hints: Hints) -> None:
        self.services = services
        self.prompts = prompts
        self.hints = hints
        self.flags: set[str] = set()
        self.chooses_sources = None not in services.search
        self.engine = engine_of(router)
        self._router = router
        self._started = monotonic()

    def adopt(self, decision: Decision) -> None:
        """Take on its mode's settings, its tier's, and the sources that it may search."""
        self.decision = decision
        self.config = self.engine.config_for(decision.mode)
        self.tier = self._router.settings_for(decision)
        self.prompts = replace(self.prompts, budget=self.config.budget)
        self.score = self.engine.scorer_for(decision.mode).score
        is_shut_out = self.engine.chooser.leaves_nothing(decision.search_in)
        self.may_search = self.hints.sources != 0 and not is_shut_out

    def choose_sources(self, query: str) -> Choice:
        return self.engine.chooser.for_step(query, self.decision.search_in, self.config)

    def call(self, service: Service, *arguments: Any) -> Flow[Any]:
        """Allow the call its timeout, or what is left before the deadline if that is less."""
        left = self._started + (self.config.halting.deadline or math.inf) - monotonic()
        if left <= 0:
            raise DeadlineError
        seconds = min(left, self.config.halting.timeout or math.inf)
        try:
            return (yield Call(service, arguments, None if seconds == math.inf else seconds))
        except CallTimeoutError:
            if seconds == left:
                raise DeadlineError from None
            raise

    def chat(self, models: Models, prompt: Messages) -> Flow[str]:
        """Any LLM call but the final one."""
        llm = model_for(models, self.decision.tier, self.config)
        return cleaned((yield from self.call(llm, prompt)))

    def write(self, prompt: Messages) -> Flow[str]:
        """The final LLM call, which streams, and which the deadline doesn't cut short."""
        if self.services.write is None:
            raise InputError("Writing an answer needs llm=. Without one, use gather().")
        llm = model_for(self.services.write, self.decision.tier, self.config)
        text: str = yield Write(Call(llm, (prompt,), self.config.halting.timeout), as_text)
        return text

    def note(self, what: str, error: Exception, instead: str) -> None:
        """Flag and log a fault that the run survives."""
        self.flags.add(f"{what}_{'timeout' if isinstance(error, TimeoutError) else 'failed'}")
        log_fallback(f"The {what}", error, instead, private=self.engine.gateway.redacts)

    def report(self, found: Answer, started_ns: int) -> None:
        outcome = {"halt": found.halt, "steps": len(found.steps), "passages": len(found.sources)}
        self.engine.gateway.monitor.count("halts", found.halt)
        self.engine.gateway.monitor.past_span("gather", started_ns, outcome)
