"""LagRetriever: better evidence, for an engine that keeps its own prompt and output."""

from functools import partial
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle
from llama_index.core.tools import RetrieverTool

from lag_router import Answer, Router
from lag_router._kit import (
    InputError,
    Route,
    off_loop,
    sharing,
    stands_aside,
    steps_behind,
    watch,
    without,
)
from llama_index_lag_router._inputs import hints_in, message_in, turn_in
from llama_index_lag_router._search_tool import SearchTool
from llama_index_lag_router._services import Models, Parts, nodes_in
from llama_index_lag_router._tools import Retrievers


class LagRetriever(BaseRetriever):
    """Returns the user's own nodes. One that a step found has `metadata["lag_steps"]`.

    It always searches: it can't ask back, and given no nodes an engine says "Empty Response".
    With no `llm` to plan its steps, it hops. It takes the other arguments of LagQueryEngine too.
    """

    def __init__(
        self,
        retriever: Retrievers,
        llm: Models | None = None,
        *,
        router: Router | None = None,
        force: Route | None = None,
        **parts: Any,
    ) -> None:
        if force not in (None, "retrieve", "decompose"):
            raise InputError(f"A retriever can be forced to retrieve or decompose, not {force!r}.")
        searching = without(router, "direct", "clarify")
        self._parts = Parts.checked(llm=llm, retriever=retriever, router=searching, **parts)
        self._force, self._router = force, searching
        is_lone = isinstance(retriever, BaseRetriever)
        self._instead: Any = retriever if is_lone and stands_aside(searching, force) else None
        super().__init__(getattr(retriever, "callback_manager", None))

    def as_search_tool(self, name: str, description: str) -> RetrieverTool:
        """A tool with one argument, `query`. Its output's `raw_output` is the nodes."""
        return SearchTool(self, name, description)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if self._instead is not None:
            self._watch(query_bundle)
            return self._parts.retrieve(self._instead, query_bundle)
        pipeline = self._parts.pipeline(query_bundle, is_async=False)
        return _nodes(pipeline.gather(*self._arguments(query_bundle)))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if self._instead is not None:
            await off_loop(partial(self._watch, query_bundle))
            return await self._parts.aretrieve(self._instead, query_bundle)
        pipeline = self._parts.pipeline(query_bundle, is_async=True)
        return _nodes(await pipeline.agather(*self._arguments(query_bundle)))

    def _watch(self, query: QueryBundle) -> None:
        router = sharing(self._router, turn_in(query))
        watch(router, lambda watching: watching.route(*self._arguments(query)))

    def _arguments(self, query: QueryBundle) -> tuple[Any, None, Route | None, Any]:
        return message_in(query), None, self._force, hints_in(query)


def _nodes(answer: Answer) -> list[NodeWithScore]:
    nodes = nodes_in(answer)
    for position, (passage, found) in enumerate(zip(answer.sources, nodes, strict=True)):
        if steps := steps_behind(passage, answer):
            # A copy, since a store may hand out the very nodes that it keeps.
            node = found.node.model_copy(
                update={"metadata": {**found.metadata, "lag_steps": steps}}
            )
            node.excluded_embed_metadata_keys = [*node.excluded_embed_metadata_keys, "lag_steps"]
            if answer.steps[0].is_hop:  # their keywords would only distract the LLM
                node.excluded_llm_metadata_keys = [*node.excluded_llm_metadata_keys, "lag_steps"]
            nodes[position] = NodeWithScore(node=node, score=found.score)
    return nodes
