"""LlamaIndex's tools: which route each serves, what it holds, and how to search it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import BaseTool, QueryEngineTool, RetrieverTool, ToolMetadata

from lag_router import Router, Source
from lag_router._kit import ROLES, InputError, Key, engine_of, off_loop

Tool = str | int | BaseTool | ToolMetadata
Tools = Tool | Sequence[Tool] | None
Searchable = BaseRetriever | BaseQueryEngine
Retrievers = BaseRetriever | Mapping[Any, Searchable] | Sequence[QueryEngineTool | RetrieverTool]

_NOTHING_FOUND = ("", "None", "Empty Response")


def as_tools(route: str, given: Tools) -> list[str | int | ToolMetadata]:
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    targets = [target.metadata if isinstance(target, BaseTool) else target for target in listed]
    for target in targets:
        if isinstance(target, bool) or not isinstance(target, str | int | ToolMetadata):
            raise InputError(
                f"{route}= takes a tool, its name or its position, or a list of those, "
                f"not {type(target).__name__}."
            )
    return targets  # type: ignore[return-value]


def assign(
    targets: Mapping[str, Sequence[str | int | ToolMetadata]], tools: Sequence[ToolMetadata]
) -> dict[str, list[int]]:
    """Stated targets come first, then tools named after a route. The rest serve `retrieve`."""
    serving = {route: [_position(route, t, tools) for t in each] for route, each in targets.items()}
    stated = {position for positions in serving.values() for position in positions}
    free = {position: tool.name for position, tool in enumerate(tools) if position not in stated}
    for route in ROLES:
        if not targets[route]:
            serving[route] = [position for position, name in free.items() if name == route]
    if not targets["retrieve"]:
        serving["retrieve"] += [position for position, name in free.items() if name not in ROLES]
    if not serving["retrieve"]:
        raise InputError(
            f"No tool is left to serve retrieve. The tools are {_listed(tools)}. "
            "Add one, or choose one with LagSelector(retrieve=...)."
        )
    return serving


def _position(route: str, target: str | int | ToolMetadata, tools: Sequence[ToolMetadata]) -> int:
    if isinstance(target, int):
        # LlamaIndex would take -1 for the last tool, and hide the mistake.
        fits = [target] if 0 <= target < len(tools) else []
    elif isinstance(target, str):
        fits = [position for position, tool in enumerate(tools) if tool.name == target]
    else:
        # Tools made with defaults are all equal, so identity is tried first.
        fits = [position for position, tool in enumerate(tools) if tool is target]
        fits = fits or [position for position, tool in enumerate(tools) if tool == target]
    if len(fits) != 1:
        shown = target.name if isinstance(target, ToolMetadata) else target
        raise InputError(
            f"{route}={shown!r} fits {len(fits) or 'none'} of the tools, which are "
            f"{_listed(tools)}. Give a name that only one has, a position or the tool itself."
        )
    return fits[0]


def _listed(tools: Sequence[ToolMetadata]) -> str:
    return ", ".join(f"{at}: {tool.name!r}" for at, tool in enumerate(tools)) or "none"


def source_names(tools: Sequence[ToolMetadata]) -> list[str]:
    """Tools made with defaults all have one name, so those get their position too."""
    counts = Counter(tool.name for tool in tools)
    return [
        tool.name if tool.name and counts[tool.name] == 1 else f"{tool.name or 'tool'}_{position}"
        for position, tool in enumerate(tools)
    ]


def source_for(name: str, tool: ToolMetadata, router: Router) -> Source:
    """The router's source of that name comes first, since it may have examples."""
    return engine_of(router).chooser.get(name) or Source(name, tool.description)


def as_retrievers(given: Any, router: Router) -> dict[Key, BaseRetriever]:
    if isinstance(given, list | tuple) and all(
        isinstance(tool, QueryEngineTool | RetrieverTool) for tool in given
    ):
        names = source_names([tool.metadata for tool in given])
        given = {
            source_for(name, tool.metadata, router): (
                tool.query_engine if isinstance(tool, QueryEngineTool) else _ToolRetriever(tool)
            )
            for name, tool in zip(names, given, strict=True)
        }
    if not (isinstance(given, Mapping) and all(isinstance(s, Searchable) for s in given.values())):
        raise InputError(
            "retriever= takes a LlamaIndex retriever, such as index.as_retriever(), a list of "
            "QueryEngineTools or RetrieverTools, or a dict from each Source to its retriever."
        )
    return {key: _as_retriever(each, router) for key, each in given.items()}


def _as_retriever(given: Searchable, router: Router) -> BaseRetriever:
    """A query engine calls an LLM for each search, which `one_call` spares where it can."""
    if isinstance(given, BaseRetriever):
        return given
    if router.config.reasoning.one_call and isinstance(given, RetrieverQueryEngine):
        return _UnansweredRetriever(given)
    return _EngineRetriever(given)


def is_async_retriever(retriever: BaseRetriever) -> bool:
    """The inherited async methods only call the sync ones, which would block the event loop."""
    return type(retriever)._aretrieve is not BaseRetriever._aretrieve


class _ToolRetriever(BaseRetriever):
    """A RetrieverTool's nodes. Calling the tool itself would join them into one text."""

    def __init__(self, tool: RetrieverTool) -> None:
        super().__init__()
        self._tool = tool

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        nodes = self._tool.retriever.retrieve(query_bundle)
        return self._tool._apply_node_postprocessors(nodes, query_bundle)

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if not is_async_retriever(self._tool.retriever):
            return await off_loop(partial(self._retrieve, query_bundle))
        nodes = await self._tool.retriever.aretrieve(query_bundle)
        for postprocessor in self._tool._node_postprocessors:
            nodes = await postprocessor.apostprocess_nodes(nodes, query_bundle)
        return nodes


class _UnansweredRetriever(BaseRetriever):
    """The nodes that a query engine would answer from, after its postprocessors."""

    def __init__(self, engine: RetrieverQueryEngine) -> None:
        super().__init__()
        self._engine = engine

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return self._engine.retrieve(query_bundle)

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if not is_async_retriever(self._engine.retriever):
            return await off_loop(partial(self._retrieve, query_bundle))
        return await self._engine.aretrieve(query_bundle)


class _EngineRetriever(BaseRetriever):
    """A query engine's answer, which may be all that SQL gives, and then the nodes behind it."""

    def __init__(self, engine: BaseQueryEngine) -> None:
        super().__init__()
        self._engine = engine

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(self._engine.query(query_bundle))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        response = await self._engine.aquery(query_bundle)
        if isinstance(response, AsyncStreamingResponse):
            response = await response.get_response()
        return _nodes(response)


def _nodes(response: Any) -> list[NodeWithScore]:
    if isinstance(response, StreamingResponse):
        response = response.get_response()
    text = str(response).strip()
    # With no score, SimilarityPostprocessor would drop it.
    score = max([1.0, *(node.score or 0.0 for node in response.source_nodes)])
    said = [] if text in _NOTHING_FOUND else [NodeWithScore(node=TextNode(text=text), score=score)]
    return [*said, *response.source_nodes]
