"""A LagRetriever as an agent's tool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from llama_index.core.schema import MetadataMode, NodeWithScore
from llama_index.core.tools import RetrieverTool, ToolMetadata, ToolOutput

from lag_router import Answer, Passage
from lag_router._kit import Query, always_searching, check_tool, tool_result
from llama_index_lag_router._services import nodes_in

if TYPE_CHECKING:
    from llama_index_lag_router._retriever import LagRetriever


class SearchTool(RetrieverTool):
    """A RetrieverTool would search for "query is …", and give passages that can't be cited."""

    def __init__(self, retriever: "LagRetriever", name: str, description: str) -> None:
        check_tool(name, description)
        super().__init__(retriever, ToolMetadata(description, name, Query))
        router = always_searching(retriever._parts.router)
        self._parts, self._config = replace(retriever._parts, router=router), router.config
        self._force, self._stands_aside = retriever._force, retriever._instead is not None

    def call(self, query: str) -> ToolOutput:
        if self._stands_aside:
            return self._plain(query, self.retriever.retrieve(query))
        pipeline = self._parts.pipeline(is_async=False)
        return self._gathered(query, pipeline.gather(query, force=self._force))

    async def acall(self, query: str) -> ToolOutput:
        if self._stands_aside:
            return self._plain(query, await self.retriever.aretrieve(query))
        pipeline = self._parts.pipeline(is_async=True)
        return self._gathered(query, await pipeline.agather(query, force=self._force))

    def _plain(self, query: str, nodes: list[NodeWithScore]) -> ToolOutput:
        passages = [Passage(each.get_content(MetadataMode.LLM), each.node_id) for each in nodes]
        return self._output(query, tool_result(self._config, passages), nodes)

    def _gathered(self, query: str, found: Answer) -> ToolOutput:
        # A node's text already holds all of its metadata that an LLM may see.
        passages = [replace(passage, metadata={}) for passage in found.sources]
        text = tool_result(self._config, passages, found.steps, found.halt)
        return self._output(query, text, nodes_in(found))

    def _output(self, query: str, text: str, nodes: Sequence[NodeWithScore]) -> ToolOutput:
        name = self.metadata.get_name()
        return ToolOutput(name, text, raw_input={"query": query}, raw_output=nodes)
