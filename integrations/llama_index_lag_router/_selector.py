"""LagSelector: chooses a router's tool with no LLM call."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SingleSelection
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import ToolMetadata

from lag_router import ROUTES, Decision, Router
from lag_router._calls import off_loop
from lag_router._errors import InputError, MissingExtraError, raise_if_control_flow
from lag_router._routing.router import engine_of, router_or_default, with_engine
from lag_router._scoring.embeddings import as_embedder
from lag_router._sources.targets import is_undecided, narrowed, unexcluded
from lag_router._telemetry import log_fallback
from lag_router._types import SEARCHING, fall_back
from llama_index_lag_router._inputs import hints_in, message_in
from llama_index_lag_router._sources import source_for, source_names
from llama_index_lag_router._tools import ROLES, Targets, as_targets, assign

_MAX_TOOL_SETS = 32  # whose vectors are kept


class LagSelection(MultiSelection):
    """What a response holds in `metadata["selector_result"]`."""

    decision: Decision


class _Shortlist(NamedTuple):
    decision: Decision
    tools: dict[str, int]  # the position of each that serves it, by its name as a source

    @property
    def is_open(self) -> bool:
        return len(self.tools) > 1 and (is_undecided(self.decision) or not self.decision.sources)


class LagSelector(BaseSelector):
    """A selector for RouterQueryEngine and RouterRetriever.

    A tool named after a route serves it, and the rest serve `retrieve`. To say otherwise, give a
    route its tools by name, by position or themselves. Where several serve one route, `embedder`
    compares their descriptions with the query. If the best are close, `selector` chooses, and
    without one they are all selected.
    """

    def __init__(
        self,
        *,
        direct: Targets = None,
        retrieve: Targets = None,
        decompose: Targets = None,
        clarify: Targets = None,
        off_topic: Targets = None,
        router: Router | None = None,
        embedder: Any = None,
        selector: BaseSelector | None = None,
    ) -> None:
        if not isinstance(selector, BaseSelector | None):
            raise InputError(
                f"selector= takes a LlamaIndex selector, not {type(selector).__name__}."
            )
        given = zip(ROLES, (direct, retrieve, decompose, clarify, off_topic), strict=True)
        self._targets = {role: as_targets(role, targets) for role, targets in given}
        self._router = router_or_default(router)
        self._embedder = engine_of(self._router).chooser.embedder
        if self._embedder is None and embedder is not None:
            self._embedder = as_embedder(embedder)
        if self._targets["off_topic"] and self._embedder is None:
            raise InputError("off_topic= needs embedder=, to know what is on topic.")
        self._selector = selector
        self._routers: dict[object, Router] = {}

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        shortlist = self._shortlist(choices, query)
        if self._selector is None or not shortlist.is_open:
            return _ours(shortlist)
        try:
            offered = [choices[at] for at in shortlist.tools.values()]
            return _theirs(shortlist, self._selector.select(offered, query))
        except Exception as error:
            return _despite(shortlist, error, self._router)

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        shortlist = await off_loop(partial(self._shortlist, choices, query))
        if self._selector is None or not shortlist.is_open:
            return _ours(shortlist)
        try:
            offered = [choices[at] for at in shortlist.tools.values()]
            return _theirs(shortlist, await self._selector.aselect(offered, query))
        except Exception as error:
            return _despite(shortlist, error, self._router)

    def _shortlist(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> _Shortlist:
        names = source_names(choices)
        serving = {
            role: {names[at]: at for at in positions}
            for role, positions in assign(self._targets, choices).items()
        }
        router = self._router_for(choices, serving)
        decision = router.route(message_in(query), hints=hints_in(query))
        barred = engine_of(self._router).excluded_sources(decision) | engine_of(
            router
        ).excluded_sources(decision)
        if "off_topic" in decision.flags and serving["off_topic"].keys() - barred:
            off_topic = decision.model_copy(update={"sources": ()})
            return _Shortlist(off_topic, unexcluded(serving["off_topic"], barred))
        if not serving[decision.route]:
            decision = fall_back(decision, _no_tool(decision.route))
        tools = serving[decision.route]
        return _Shortlist(
            decision, unexcluded(tools, barred) if decision.route in SEARCHING else tools
        )

    def _router_for(
        self, choices: Sequence[ToolMetadata], serving: dict[str, dict[str, int]]
    ) -> Router:
        """Tools arrive with each query, so their vectors are kept by name and description."""
        searching = [serving["retrieve"], serving["decompose"]]
        several = any(len(tools) > 1 for tools in searching)
        only_keywords = self._embedder is None and not engine_of(self._router).chooser.sources
        # A word in a description is too little to overrule the user's own selector with.
        if only_keywords and (self._selector or not several):
            return self._router
        key = tuple(
            tuple((name, choices[at].description) for name, at in tools.items())
            for tools in serving.values()
        )
        if (router := self._routers.get(key)) is None:
            retrieve, decompose = (
                [source_for(name, choices[at], self._router) for name, at in tools.items()]
                for tools in searching
            )
            unserved = {route: _no_tool(route) for route in ROUTES if not serving[route]}
            try:
                router = with_engine(
                    self._router,
                    engine_of(self._router).choosing_by_route(
                        retrieve, decompose, self._embedder, unserved
                    ),
                )
            except MissingExtraError:
                router = self._router
            if len(self._routers) >= _MAX_TOOL_SETS:
                self._routers.clear()
            self._routers[key] = router
        return router

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: PromptDictType) -> None:
        """It has no prompts of its own."""

    def _get_prompt_modules(self) -> PromptMixinType:
        return {} if self._selector is None else {"selector": self._selector}


def _no_tool(route: str) -> str:
    return f"there is no {route} tool"


def _ours(shortlist: _Shortlist) -> LagSelection:
    decision, tools = shortlist
    names, reason = [name for name in decision.sources if name in tools], decision.reason
    if not names or "no_keywords" in decision.flags:
        names = [next(iter(tools))]
        decision = narrowed(decision, names) if decision.sources else decision
        if len(tools) > 1:
            reason += f" This is the first of {len(tools)} tools for it; pass embedder= to choose."
    selections = [SingleSelection(index=tools[name], reason=reason) for name in names]
    return LagSelection(selections=selections, decision=decision)


def _theirs(shortlist: _Shortlist, chosen: MultiSelection) -> LagSelection:
    """Translate the other selector's indices. An LLM's may be out of range, or -1."""
    decision, tools = shortlist
    names = list(tools)
    reasons = {names[s.index]: s.reason for s in chosen.selections if 0 <= s.index < len(names)}
    if not reasons:
        raise ValueError("The selector chose none of the tools.")
    if decision.sources:
        decision = narrowed(decision, list(reasons), "deferred")
    selections = [SingleSelection(index=tools[name], reason=why) for name, why in reasons.items()]
    return LagSelection(selections=selections, decision=decision)


def _despite(shortlist: _Shortlist, error: Exception, router: Router) -> LagSelection:
    raise_if_control_flow(error)
    log_fallback(
        "The selector",
        error,
        "the tools are chosen without it",
        private=engine_of(router).gateway.redacts,
    )
    flags = (*shortlist.decision.flags, "selector_failed")
    decision = shortlist.decision.model_copy(update={"flags": flags})
    return _ours(shortlist._replace(decision=decision))
