"""LagSelector: chooses a router's tool with no LLM call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SingleSelection
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import ToolMetadata

from lag_router import Decision, Router
from lag_router._kit import (
    ROLES,
    InputError,
    MissingExtraError,
    Shortlist,
    Targets,
    as_embedder,
    choosing_for,
    engine_of,
    narrowed,
    off_loop,
    router_or_default,
)
from llama_index_lag_router._inputs import hints_in, message_in
from llama_index_lag_router._tools import Tools, as_tools, assign, source_for, source_names

_MAX_TOOL_SETS = 32  # whose vectors are kept


class LagSelection(MultiSelection):
    """What a response holds in `metadata["selector_result"]`."""

    decision: Decision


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
        direct: Tools = None,
        retrieve: Tools = None,
        decompose: Tools = None,
        clarify: Tools = None,
        off_topic: Tools = None,
        router: Router | None = None,
        embedder: Any = None,
        selector: BaseSelector | None = None,
    ) -> None:
        if not isinstance(selector, BaseSelector | None):
            raise InputError(
                f"selector= takes a LlamaIndex selector, not {type(selector).__name__}."
            )
        given = zip(ROLES, (direct, retrieve, decompose, clarify, off_topic), strict=True)
        self._tools = {role: as_tools(role, tools) for role, tools in given}
        self._router = router_or_default(router)
        self._engine = engine_of(self._router)
        self._embedder = self._engine.chooser.embedder
        if self._embedder is None and embedder is not None:
            as_embedder(embedder)  # so that a mistake raises now
            self._embedder = embedder
        if self._tools["off_topic"] and self._embedder is None:
            raise InputError("off_topic= needs embedder=, to know what is on topic.")
        self._selector = selector
        self._routers: dict[object, Router] = {}

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        shortlist = self._shortlist(choices, query)
        if self._selector is None or not shortlist.is_open:
            return _ours(shortlist)
        try:
            offered = [choices[at] for at in shortlist.targets.values()]
            return _theirs(shortlist, self._selector.select(offered, query))
        except Exception as error:
            return self._after_failure(shortlist, error)

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        shortlist = await off_loop(partial(self._shortlist, choices, query))
        if self._selector is None or not shortlist.is_open:
            return _ours(shortlist)
        try:
            offered = [choices[at] for at in shortlist.targets.values()]
            return _theirs(shortlist, await self._selector.aselect(offered, query))
        except Exception as error:
            return self._after_failure(shortlist, error)

    def _after_failure(self, shortlist: Shortlist[int], error: Exception) -> LagSelection:
        instead, private = "the tools are chosen without it", self._engine.gateway.redacts
        return _ours(shortlist.after_selector_failed(error, instead, private=private))

    def _shortlist(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> Shortlist[int]:
        """A target is a tool's position."""
        names, serving = source_names(choices), assign(self._tools, choices)
        named = {role: {names[at]: at for at in each} for role, each in serving.items() if each}
        targets = Targets[int](named, "tool")
        router = self._router_for(choices, targets)
        decision = router.route(message_in(query), hints=hints_in(query))
        excluded = self._engine.excluded_sources(decision)
        return targets.shortlist(decision, excluded | engine_of(router).excluded_sources(decision))

    def _router_for(self, choices: Sequence[ToolMetadata], targets: Targets[int]) -> Router:
        """Tools arrive with each query, so their vectors are kept by name and description."""
        searching = {route: targets.serving.get(route, {}) for route in ("retrieve", "decompose")}
        several = any(len(tools) > 1 for tools in searching.values())
        only_keywords = self._embedder is None and not self._engine.chooser.sources
        # A word in a description is too little to overrule the user's own selector with.
        if only_keywords and (self._selector or not several):
            return self._router
        key = tuple((label, choices[at].description) for label, at in targets.labelled().items())
        if (router := self._routers.get(key)) is None:
            sources = {
                route: [source_for(name, choices[at], self._router) for name, at in tools.items()]
                for route, tools in searching.items()
            }
            try:
                router = choosing_for(self._router, targets, sources, self._embedder)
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


def _ours(shortlist: Shortlist[int]) -> LagSelection:
    decision, tools, names = shortlist.decision, shortlist.targets, shortlist.ranked
    reason = decision.reason
    if not names:
        names = [next(iter(tools))]
        decision = narrowed(decision, names) if decision.sources else decision
        if len(tools) > 1:
            reason += f" This is the first of {len(tools)} tools for it; pass embedder= to choose."
    selections = [SingleSelection(index=tools[name], reason=reason) for name in names]
    return LagSelection(selections=selections, decision=decision)


def _theirs(shortlist: Shortlist[int], chosen: MultiSelection) -> LagSelection:
    """Translate the other selector's indices. An LLM's may be out of range, or -1."""
    decision, tools = shortlist.decision, shortlist.targets
    names = list(tools)
    reasons = {names[s.index]: s.reason for s in chosen.selections if 0 <= s.index < len(names)}
    if not reasons:
        raise ValueError("The selector chose none of the tools.")
    if decision.sources:
        decision = shortlist.deferred_to(list(reasons)).decision
    selections = [SingleSelection(index=tools[name], reason=why) for name, why in reasons.items()]
    return LagSelection(selections=selections, decision=decision)
