"""One message's run: its settings, its clock, and the calls that every route makes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from lag_router._reasoning.answer import Halt, Passage, best_first
from lag_router._reasoning.models import nearest_key
from lag_router._reasoning.prompts import Messages, Prompts
from lag_router._reasoning.replies import as_passages, as_text
from lag_router._reasoning.requests import Call, CallTimeoutError, Flow, Together
from lag_router._routing.hints import Hints
from lag_router._routing.router import Router, engine_of
from lag_router._telemetry import log_fallback
from lag_router._text import clip, without_thinking
from lag_router._types import Decision


class DeadlineError(TimeoutError):
    """The time for the steps is up."""


class Search(NamedTuple):
    passages: tuple[Passage, ...] = ()
    error: Exception | None = None
    sources: tuple[str, ...] = ()


class Run:
    """`services` is what its driver calls. Those that depend on the decision join it in `adopt`."""

    def __init__(
        self, router: Router, prompts: Prompts, services: Mapping[str, Any], hints: Hints
    ) -> None:
        self.config = router.config
        self.prompts = prompts
        self.hints = hints
        self.flags: set[str] = set()
        self.services = dict(services)
        self.gateway = engine_of(router).gateway
        self.may_search = hints.sources != 0
        self._router = router
        self._by_tier = {name: each for name, each in services.items() if isinstance(each, Mapping)}
        self._started = monotonic()

    def adopt(self, decision: Decision) -> None:
        """Take on its mode's settings, its tier's models, and the sources that it may search."""
        self.config = config = engine_of(self._router).config_for(decision.mode)
        self.tier = self._router.settings_for(decision)
        self.prompts = self.prompts.under(config.budget)
        for name, models in self._by_tier.items():
            self.services[name] = models[nearest_key(models, decision.tier, config)]
        self.services["score"] = self._router.scorer.under(config).score

        chooser, where = engine_of(self._router).chooser, decision.search_in
        if chooser.leaves_nothing(where):
            self.may_search = False
        if not self.has("retriever"):
            step = partial(chooser.for_step, where=where, config=config)
            self.services["choose"] = step

    def has(self, service: str) -> bool:
        return service in self.services

    def call(self, service: str, *arguments: Any) -> Flow[Any]:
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

    def chat(self, purpose: str, messages: Messages) -> Flow[str]:
        return without_thinking(as_text((yield from self.call(purpose, messages))))

    def search(self, question: str, sources: tuple[str, ...] = ()) -> Flow[Search]:
        """Where there are several retrievers, ask those of `sources`, or else choose."""
        question = clip(question, self.config.budget.query)
        if not self.may_search:
            return Search()
        if not self.has("choose"):
            return (yield from self._search_in(None, question))
        if not sources:
            try:
                sources, flags = yield from self.call("choose", question)
            except Exception as error:
                self.note("search", error, "going on without it")
                return Search(error=error)
            self.flags.update(flags)
        searches = yield Together([self._search_in(source, question) for source in sources])
        errors = [search.error for search in searches]
        found = best_first(search.passages for search in searches)
        return Search(found, errors[0] if errors and all(errors) else None, sources)

    def _search_in(self, source: str | None, question: str) -> Flow[Search]:
        try:
            found = as_passages((yield from self.call(retriever_of(source), question)))
            return Search(tuple(replace(p, source=source) for p in found) if source else found)
        except Exception as error:
            self.note("search", error, "going on without it")
            return Search(error=error)

    def note(self, what: str, error: Exception, instead: str) -> None:
        """Flag and log a fault that the run survives."""
        self.flags.add(f"{what}_{'timeout' if isinstance(error, TimeoutError) else 'failed'}")
        log_fallback(f"The {what}", error, instead, private=self.gateway.redacts)


def retriever_of(source: str | None) -> str:
    """The name of the service that searches it."""
    return "retriever" if source is None else f"retriever {source}"


def halt_for(error: Exception) -> Halt:
    return "deadline" if isinstance(error, DeadlineError) else "error"
