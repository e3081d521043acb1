"""LagSelector: chooses a router's tool with no LLM call."""

from collections.abc import Sequence
from typing import Any

from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SingleSelection
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import ToolMetadata

from lag_router import ROUTES, Decision, Router
from lag_router._errors import InputError
from lag_router._routing.policy import fall_back
from lag_router._routing.router import router_or_default
from llama_index_lag_router._inputs import message_in
from llama_index_lag_router._tools import Targets, as_targets, assign


class LagSelection(MultiSelection):
    """What a response holds in `metadata["selector_result"]`."""

    decision: Decision


class LagSelector(BaseSelector):
    """A selector for RouterQueryEngine and RouterRetriever.

    A tool named after a route serves it, and the rest serve `retrieve`. To say otherwise, give a
    route its tools by name, by position or themselves. Where several serve one route, `selector`
    chooses among them; without one, the first is used.
    """

    def __init__(
        self,
        *,
        direct: Targets = None,
        retrieve: Targets = None,
        decompose: Targets = None,
        clarify: Targets = None,
        router: Router | None = None,
        selector: BaseSelector | None = None,
    ) -> None:
        if not isinstance(selector, BaseSelector | None):
            raise InputError(
                f"selector= takes a LlamaIndex selector, not {type(selector).__name__}."
            )
        given = zip(ROUTES, (direct, retrieve, decompose, clarify), strict=True)
        self._targets = {route: as_targets(route, targets) for route, targets in given}
        self._router = router_or_default(router)
        self._selector = selector

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        decision, positions = self._serving(self._router.route(message_in(query)), choices)
        if self._selector is None or len(positions) == 1:
            return _first(decision, positions)
        chosen = self._selector.select([choices[at] for at in positions], query)
        return _among(decision, positions, chosen)

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> LagSelection:
        decision, positions = self._serving(await self._router.aroute(message_in(query)), choices)
        if self._selector is None or len(positions) == 1:
            return _first(decision, positions)
        chosen = await self._selector.aselect([choices[at] for at in positions], query)
        return _among(decision, positions, chosen)

    def _serving(
        self, decision: Decision, choices: Sequence[ToolMetadata]
    ) -> tuple[Decision, list[int]]:
        serving = assign(self._targets, choices)
        if not serving[decision.route]:
            decision = fall_back(decision, f"there is no {decision.route} tool")
        return decision, serving[decision.route]

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: PromptDictType) -> None:
        """It has no prompts of its own."""

    def _get_prompt_modules(self) -> PromptMixinType:
        return {} if self._selector is None else {"selector": self._selector}


def _first(decision: Decision, positions: list[int]) -> LagSelection:
    reason = decision.reason
    if len(positions) > 1:
        reason += f" This is the first of {len(positions)} tools for it; pass selector= to choose."
    return LagSelection(
        selections=[SingleSelection(index=positions[0], reason=reason)], decision=decision
    )


def _among(decision: Decision, positions: list[int], chosen: MultiSelection) -> LagSelection:
    """Translate the other selector's indices. An LLM's may be out of range, or -1."""
    selections = [
        SingleSelection(index=positions[selection.index], reason=selection.reason)
        for selection in chosen.selections
        if 0 <= selection.index < len(positions)
    ]
    if not selections:
        return _first(decision, positions[:1])
    return LagSelection(selections=selections, decision=decision)
