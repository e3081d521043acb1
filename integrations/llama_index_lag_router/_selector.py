"""LagSelector: chooses a router's tool with no LLM call."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from time import perf_counter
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
    sharing,
    stands_aside,
    watch,
    with_own_targets,
)
from llama_index_lag_router._inputs import embed_as, hints_in, message_in, new_turn
from llama_index_lag_router._tools import Tools, as_tools, assign, source_for, source_names

_MAX_TOOL_SETS = 32  # whose vectors are kept


class LagSelection(MultiSelection):
    """What a response holds in `metadata["selector_result"]`."""

    decision: Decision
    _query: QueryBundle | None = None  # if it came with no embedding

    @property
    def inds(self) -> list[int]:
        return _InTurn(super().inds, self._query)


class _InTurn(list[int]):
    """A router hands each tool the same bundle, in which the first would leave its embedding.

    The next may have another embedder, so the embedding is cleared as the router moves on.
    """

    def __init__(self, positions: list[int], query: QueryBundle | None = None) -> None:
        super().__init__(positions)
        self._query = query

    def __iter__(self) -> Iterator[int]:
        for position in super().__iter__():
            if self._query is not None:
                self._query.embedding = None
            yield position


class LagSelector(BaseSelector):
    """A selector for RouterQueryEngine and RouterRetriever.

    A tool named after a route serves it, and the rest serve `retrieve`. To say otherwise, give a
    route its tools by name, by position or themselves. Where several serve one route, `embedder`
    compares their descriptions with the query. If the best are close, `selector` chooses.
    Without one the best is selected, or with `select_multi` they all are. A `decompose` message
    with no tool of its own selects each tool that it needs. `routes` has a tool for each Route of
    your own.

    Until the rollout is on, `selector` makes every choice.
    """

    def __init__(
        self,
        *,
        direct: Tools = None,
        retrieve: Tools = None,
        decompose: Tools = None,
        clarify: Tools = None,
        off_topic: Tools = None,
        routes: Mapping[Any, Tools] | None = None,
        router: Router | None = None,
        embedder: Any = None,
        selector: BaseSelector | None = None,
        select_multi: bool = False,
    ) -> None:
        if not isinstance(selector, BaseSelector | None):
            raise InputError(
                f"selector= takes a LlamaIndex selector, not {type(selector).__name__}."
            )
        given = zip(ROLES, (direct, retrieve, decompose, clarify, off_topic), strict=True)
        self._router, own = with_own_targets(router_or_default(router), routes, embedder, "tool")
        self._tools = {role: as_tools(role, tools) for role, tools in (*given, *own.items())}
        self._engine = engine_of(self._router)
        self._embedder = self._engine.chooser.embedder
        if self._embedder is None and embedder is not None:
            as_embedder(embedder)  # so that a mistake raises now
            self._embedder = embedder
        if self._tools["off_topic"] and self._embedder is None:
            raise InputError("off_topic= needs embedder=, to know what is on topic.")
        self._selector, self._select_multi = selector, select_multi
        self._routers: dict[object, Router] = {}

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        if self._selector and stands_aside(self._router):
            started = perf_counter()
            chosen = self._selector.select(choices, query)
            return self._watched(choices, query, chosen, perf_counter() - started)
        shortlist = self._shortlist(choices, query)
        if self._selector and self._defers(shortlist):
            try:
                offered = [choices[at] for at in shortlist.targets.values()]
                return _theirs(shortlist, self._selector.select(offered, query), query)
            except Exception as error:
                shortlist = self._after_failure(shortlist, error)
        return self._ours(shortlist, query)

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        if self._selector and stands_aside(self._router):
            started = perf_counter()
            chosen = await self._selector.aselect(choices, query)
            seconds = perf_counter() - started
            return await off_loop(partial(self._watched, choices, query, chosen, seconds))
        shortlist = await off_loop(partial(self._shortlist, choices, query))
        if self._selector and self._defers(shortlist):
            try:
                offered = [choices[at] for at in shortlist.targets.values()]
                return _theirs(shortlist, await self._selector.aselect(offered, query), query)
            except Exception as error:
                shortlist = self._after_failure(shortlist, error)
        return self._ours(shortlist, query)

    def _defers(self, shortlist: Shortlist[int]) -> bool:
        return shortlist.is_open and self._engine.may_ask_selector(shortlist.decision)

    def _after_failure(self, shortlist: Shortlist[int], error: Exception) -> Shortlist[int]:
        instead, private = "the tools are chosen without it", self._engine.gateway.redacts
        return shortlist.after_selector_failed(error, instead, private=private)

    def _watched(
        self,
        choices: Sequence[ToolMetadata],
        query: QueryBundle,
        chosen: MultiSelection,
        seconds: float,
    ) -> LagSelection:
        targets = self._targets(choices)
        router = self._router_for(choices, targets)
        decision = watch(router, partial(_route, query), targets.choice_of(chosen.inds, seconds))
        return LagSelection(selections=chosen.selections, decision=decision)

    def _ours(self, shortlist: Shortlist[int], query: QueryBundle) -> LagSelection:
        decision, tools, names = shortlist.decision, shortlist.targets, shortlist.ranked
        reason = decision.reason
        if not names and len(tools) > 1:
            reason += f" This is the first of {len(tools)} tools for it; pass embedder= to choose."
        if not (names and (self._select_multi or shortlist.has_parts)):
            names = (names or list(tools))[:1]
            decision = narrowed(decision, names) if decision.sources else decision
        return _selection({tools[name]: reason for name in names}, decision, query)

    def _targets(self, choices: Sequence[ToolMetadata]) -> Targets[int]:
        """A target is a tool's position."""
        names, serving = source_names(choices), assign(self._tools, choices)
        named = {role: {names[at]: at for at in each} for role, each in serving.items() if each}
        return Targets[int](named, "tool")

    def _shortlist(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> Shortlist[int]:
        targets = self._targets(choices)
        router = self._router_for(choices, targets)
        decision = _route(query, router)
        if not stands_aside(router):
            embed_as(query, decision.query)
        excluded = self._engine.excluded_sources(decision)
        return targets.shortlist(decision, excluded | engine_of(router).excluded_sources(decision))

    def _router_for(self, choices: Sequence[ToolMetadata], targets: Targets[int]) -> Router:
        """Tools arrive with each query, so their vectors are kept by name and description."""
        searching = {route: targets.serving.get(route, {}) for route in ("retrieve", "decompose")}
        several = any(len(tools) > 1 for tools in searching.values())
        only_keywords = self._embedder is None and not self._engine.chooser.sources
        # A word in a description is too little to overrule the user's own selector with.
        has_selector = self._selector and not self._router.config.reasoning.one_call
        if only_keywords and (has_selector or not several):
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


def _route(query: QueryBundle, router: Router) -> Decision:
    return sharing(router, new_turn(query)).route(message_in(query), hints=hints_in(query))


def _theirs(shortlist: Shortlist[int], chosen: MultiSelection, query: QueryBundle) -> LagSelection:
    """Translate the other selector's indices. An LLM's may be out of range, or -1."""
    decision, tools = shortlist.decision, shortlist.targets
    names = list(tools)
    reasons = {names[s.index]: s.reason for s in chosen.selections if 0 <= s.index < len(names)}
    if not reasons:
        raise ValueError("The selector chose none of the tools.")
    if decision.sources:
        decision = shortlist.deferred_to(list(reasons)).decision
    return _selection({tools[name]: why for name, why in reasons.items()}, decision, query)


def _selection(reasons: dict[int, str], decision: Decision, query: QueryBundle) -> LagSelection:
    selections = [SingleSelection(index=at, reason=reason) for at, reason in reasons.items()]
    selection = LagSelection(selections=selections, decision=decision)
    if len(selections) > 1 and query.embedding is None:
        selection._query = query
    return selection
