"""A LagRetriever as an agent's tool."""

from typing import TYPE_CHECKING

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool

from lag_router import Answer, Passage
from lag_router._kit import SEARCHING, Query, always_searching, check_tool, tool_result
from langchain_lag_router._services import Bridge, documents_in
from langchain_lag_router._settings import Arguments, annotate, force_in, hints_in

if TYPE_CHECKING:
    from langchain_lag_router._retriever import LagRetriever

IS_A_SEARCH = "lag_search"  # in the tool's metadata, since its name may not say so

Result = tuple[str, list[Document]]


def search_tool(retriever: "LagRetriever", name: str, description: str) -> BaseTool:
    check_tool(name, description)
    router = always_searching(retriever.router)

    def search(query: str) -> Result:
        if retriever._stands_aside(config := ensure_config()):
            return plain(retriever.invoke(query, config))
        bridge = Bridge(retriever, router, config, is_async=False)
        return gathered(bridge.gather(*asked(query, config)))

    async def asearch(query: str) -> Result:
        if retriever._stands_aside(config := ensure_config()):
            return plain(await retriever.ainvoke(query, config))
        bridge = Bridge(retriever, router, config, is_async=True)
        return gathered(await bridge.agather(*asked(query, config)))

    def asked(query: str, config: RunnableConfig) -> Arguments:
        """What the application set for the whole turn may not stop the search."""
        force = force_in(config) or retriever.force
        hints = {**(hints_in(config) or {}), "pinned": None}
        return Arguments(query, (), force if force in SEARCHING else None, hints)

    def plain(documents: list[Document]) -> Result:
        passages = [Passage(d.page_content, d.id, metadata=d.metadata) for d in documents]
        return tool_result(router.config, passages), documents

    def gathered(found: Answer) -> Result:
        annotate(found.decision, halt=found.halt)
        text = tool_result(router.config, found.sources, found.steps, found.halt)
        return text, documents_in(found)

    return StructuredTool.from_function(
        search,
        asearch,
        name,
        description,
        args_schema=Query,
        response_format="content_and_artifact",
        metadata={IS_A_SEARCH: True},
    )
