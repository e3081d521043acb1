"""LagRetriever: better evidence, for a chain that keeps its own prompt and output."""

from functools import partial
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    ensure_config,
    patch_config,
)
from langchain_core.tools import BaseTool

from lag_router import Answer, Router
from lag_router._kit import off_loop, stands_aside, steps_behind, watch, without
from langchain_lag_router._base import STRICT, RoutesItsInput
from langchain_lag_router._inputs import as_written
from langchain_lag_router._search_tool import search_tool
from langchain_lag_router._services import Bridge, Part, Parts, documents_in, resolve
from langchain_lag_router._settings import Arguments, annotate, force_in, router_in


class LagRetriever(RoutesItsInput, BaseRetriever, Parts):
    """Returns the user's own Documents. One that a step found has `metadata["lag_steps"]`.

    It returns none for a `direct` message. It can't ask back, so it searches for an unclear one.
    """

    model_config = STRICT

    llm: Part | dict[str, Part] | None = None
    """To plan and read the steps. Without one, it hops."""

    def with_history(self) -> Runnable[Any, list[Document]]:
        """`create_retrieval_chain` gives a retriever only `input`, and this the history too."""
        return self.with_config()

    def as_search_tool(self, name: str, description: str) -> BaseTool:
        """A tool that always searches. Its argument is `query`, and its artifact the Documents."""
        return search_tool(self, name, description)

    # BaseRetriever keeps the config from its subclasses, but every search must get it.
    def invoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return super().invoke(input, config, lag_config=ensure_config(config), **kwargs)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return await super().ainvoke(input, config, lag_config=ensure_config(config), **kwargs)

    def _get_relevant_documents(
        self, query: Any, *, run_manager: Any, lag_config: Any = None, **options: Any
    ) -> list[Document]:
        def gather(query: Any, config: RunnableConfig) -> list[Document]:
            if self._stands_aside(config):
                own, message = self._watched(query, config)
                return own.invoke(message, config, **options)
            bridge = Bridge(self, self.router, config, is_async=False, search_options=options)
            return _documents(bridge.gather(*self._arguments(query, config)))

        child = patch_config(lag_config, callbacks=run_manager.get_child())
        return RunnableLambda(gather).invoke(query, child)

    async def _aget_relevant_documents(
        self, query: Any, *, run_manager: Any, lag_config: Any = None, **options: Any
    ) -> list[Document]:
        async def gather(query: Any, config: RunnableConfig) -> list[Document]:
            if self._stands_aside(config):
                own, message = await off_loop(partial(self._watched, query, config))
                return await own.ainvoke(message, config, **options)
            bridge = Bridge(self, self.router, config, is_async=True, search_options=options)
            return _documents(await bridge.agather(*self._arguments(query, config)))

        child = patch_config(lag_config, callbacks=run_manager.get_child())
        documents: list[Document] = await RunnableLambda(gather).ainvoke(query, child)
        return documents

    def _stands_aside(self, config: RunnableConfig) -> bool:
        is_lone = not isinstance(self.retriever, dict)
        return is_lone and stands_aside(self.router, force_in(config) or self.force)

    def _watched(
        self, query: Any, config: RunnableConfig
    ) -> tuple[Runnable[Any, list[Document]], Any]:
        """The application's own retriever, and the message as it was given."""
        asked = self._arguments(query, config)
        annotate(watch(router_in(config, self.router), lambda router: router.route(*asked)))
        return resolve("retriever", self.retriever, config), as_written(asked.message)  # type: ignore[arg-type]

    def _bound(self, router: Router) -> Router:
        return super()._bound(without(router, "clarify"))

    def _arguments(self, query: Any, config: RunnableConfig) -> Arguments:
        asked = super()._arguments(query, config)
        return asked._replace(force="retrieve") if asked.force == "clarify" else asked


def _documents(answer: Answer) -> list[Document]:
    """Copies carry the steps, since a store may hand out the very objects that it keeps."""
    annotate(answer.decision, halt=answer.halt)
    return [
        document.model_copy(update={"metadata": {**document.metadata, "lag_steps": steps}})
        if (steps := steps_behind(passage, answer))
        else document
        for passage, document in zip(answer.sources, documents_in(answer), strict=True)
    ]
