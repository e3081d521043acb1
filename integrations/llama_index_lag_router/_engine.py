"""LagQueryEngine: routes a query and writes the answer too."""

from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.response.schema import (
    RESPONSE_TYPE,
    AsyncStreamingResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.indices.base import BaseIndex
from llama_index.core.prompts import PromptTemplate
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.schema import NodeWithScore, QueryBundle
from llama_index.core.tools import QueryEngineTool, RetrieverTool

from lag_router import Answer
from lag_router._kit import Event, InputError, Route, check_force, openings_with, outcome_fields
from llama_index_lag_router._inputs import hints_in, message_in
from llama_index_lag_router._services import Models, Parts, nodes_in
from llama_index_lag_router._tools import Retrievers

_TOOL_DESCRIPTIONS: dict[Route, str] = {
    "direct": "Replies to a message that needs no look-up.",
    "retrieve": "Answers a question that one search meets.",
    "decompose": "Answers a question that needs several searches.",
    "clarify": "Asks back about a message that is too unclear to search for.",
}


class LagQueryEngine(BaseQueryEngine):
    """`response.metadata` has decision, steps, halt, partial, clarification, flags and usage.

    Given `tools` in place of a retriever, it chooses one for the query and for each of its steps.

    It also takes `router`, `step_llm`, `planner`, `reader`, `embedder`, `prompts`, and
    `node_postprocessors`, which run after every search.
    """

    def __init__(
        self,
        llm: Models,
        retriever: Retrievers | None = None,
        *,
        tools: Sequence[QueryEngineTool | RetrieverTool] | None = None,
        force: Route | None = None,
        streaming: bool = False,
        callback_manager: CallbackManager | None = None,
        **parts: Any,
    ) -> None:
        check_force(force)
        if (retriever is None) == (tools is None):
            raise InputError("LagQueryEngine takes either retriever= or tools=. Give one of them.")
        self._parts = Parts.checked(llm=llm, retriever=tools or retriever, **parts)
        self._force = force
        self._streaming = streaming
        super().__init__(callback_manager or getattr(retriever, "callback_manager", None))

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        pipeline = self._parts.pipeline(query_bundle, is_async=False, streams=self._streaming)
        asked = (message_in(query_bundle), None, self._force, hints_in(query_bundle))
        with self._query_event(query_bundle) as event:
            response: RESPONSE_TYPE
            if self._streaming:
                nodes, metadata, tokens = up_to_tokens(pipeline.stream(*asked))
                response = StreamingResponse(tokens, nodes, metadata)
            else:
                response = _response(pipeline.ask(*asked))
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        pipeline = self._parts.pipeline(query_bundle, is_async=True, streams=self._streaming)
        asked = (message_in(query_bundle), None, self._force, hints_in(query_bundle))
        with self._query_event(query_bundle) as event:
            response: RESPONSE_TYPE
            if self._streaming:
                nodes, metadata, tokens = await aup_to_tokens(pipeline.astream(*asked))
                response = AsyncStreamingResponse(tokens, nodes, metadata)
            else:
                response = _response(await pipeline.aask(*asked))
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    def _query_event(self, query: QueryBundle) -> Any:
        payload = {EventPayload.QUERY_STR: query.query_str}
        return self.callback_manager.event(CBEventType.QUERY, payload=payload)  # type: ignore[arg-type]

    def _get_prompts(self) -> PromptDictType:
        openings = openings_with(self._parts.prompts)
        return {name: PromptTemplate(turns[0]["content"]) for name, turns in openings.items()}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        # The mixin passes on keys that are other modules', too.
        known = self._get_prompts()
        ours = {name: p.get_template() for name, p in prompts.items() if name in known}
        self._parts = replace(self._parts, prompts={**(self._parts.prompts or {}), **ours})

    def _get_prompt_modules(self) -> PromptMixinType:
        return {}


def route_tools(
    index: BaseIndex[Any] | BaseRetriever, llm: Models, **options: Any
) -> list[QueryEngineTool]:
    """One tool for each route, named after it. `options` go to each LagQueryEngine."""
    retriever = index.as_retriever() if isinstance(index, BaseIndex) else index
    return [
        QueryEngineTool.from_defaults(
            LagQueryEngine(llm, retriever, force=route, **options), route, description
        )
        for route, description in _TOOL_DESCRIPTIONS.items()
    ]


def up_to_tokens(
    events: Generator[Event, None, None],
) -> tuple[list[NodeWithScore], dict[str, Any], Generator[str, None, None]]:
    """Do the searching now, since a streaming response starts with its sources.

    The metadata is brought up to date after the last token.
    """

    def tokens() -> Generator[str, None, None]:
        with closing(events):
            for kind, value in events:
                if kind == "token":
                    yield value
        metadata.update(outcome_fields(value))

    found = next(event.value for event in events if event.kind == "evidence")
    metadata = outcome_fields(found)
    return nodes_in(found), metadata, tokens()


async def aup_to_tokens(
    events: AsyncGenerator[Event, None],
) -> tuple[list[NodeWithScore], dict[str, Any], AsyncGenerator[str, None]]:
    async def tokens() -> AsyncGenerator[str, None]:
        async with aclosing(events):
            async for kind, value in events:
                if kind == "token":
                    yield value
        metadata.update(outcome_fields(value))

    while (event := await anext(events)).kind != "evidence":
        pass
    metadata = outcome_fields(event.value)
    return nodes_in(event.value), metadata, tokens()


def _response(answer: Answer) -> Response:
    return Response(answer.text, nodes_in(answer), outcome_fields(answer))
