"""LagChatEngine: LagQueryEngine with a memory of the conversation."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.llms import ChatMessage, ChatResponse
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from llama_index.core.schema import NodeWithScore

from lag_router import Answer
from lag_router._kit import GivenHints, History, outcome_fields
from llama_index_lag_router._engine import aup_to_tokens, up_to_tokens
from llama_index_lag_router._inputs import history_in
from llama_index_lag_router._services import Models, Parts, nodes_in
from llama_index_lag_router._tools import Retrievers

Messages = list[ChatMessage] | None


class LagChatEngine(BaseChatEngine):
    """Routes each message in the light of the ones before. It takes LagQueryEngine's parts.

    As in LlamaIndex's own engines, a `chat_history` replaces the memory. A streamed turn is
    remembered once its last token has been read.
    """

    def __init__(
        self, llm: Models, retriever: Retrievers, *, memory: BaseMemory | None = None, **parts: Any
    ) -> None:
        self._parts = Parts.checked(llm=llm, retriever=retriever, **parts)
        self._memory = ChatMemoryBuffer.from_defaults() if memory is None else memory

    @property
    def chat_history(self) -> list[ChatMessage]:
        return self._memory.get_all()

    def reset(self) -> None:
        self._memory.reset()

    def chat(
        self, message: str, chat_history: Messages = None, *, hints: GivenHints = None
    ) -> AgentChatResponse:
        answer = self._parts.pipeline(is_async=False).ask(
            message, self._recall(message, chat_history), hints=hints
        )
        self._memory.put_messages(_exchange(message, answer.text))
        return _response(answer)

    async def achat(
        self, message: str, chat_history: Messages = None, *, hints: GivenHints = None
    ) -> AgentChatResponse:
        history = await self._arecall(message, chat_history)
        answer = await self._parts.pipeline(is_async=True).aask(message, history, hints=hints)
        await self._memory.aput_messages(_exchange(message, answer.text))
        return _response(answer)

    def stream_chat(
        self, message: str, chat_history: Messages = None, *, hints: GivenHints = None
    ) -> StreamingAgentChatResponse:
        pipeline = self._parts.pipeline(is_async=False, streams=True)
        nodes, metadata, tokens = up_to_tokens(
            pipeline.stream(message, self._recall(message, chat_history), hints=hints)
        )

        def chunks() -> Generator[ChatResponse, None, None]:
            text = ""
            for token in tokens:
                yield _chunk(text := text + token, token)
            self._memory.put_messages(_exchange(message, text))

        return _streaming(nodes, metadata, chat_stream=chunks())

    async def astream_chat(
        self, message: str, chat_history: Messages = None, *, hints: GivenHints = None
    ) -> StreamingAgentChatResponse:
        pipeline = self._parts.pipeline(is_async=True, streams=True)
        history = await self._arecall(message, chat_history)
        nodes, metadata, tokens = await aup_to_tokens(
            pipeline.astream(message, history, hints=hints)
        )

        async def chunks() -> AsyncGenerator[ChatResponse, None]:
            text = ""
            async for token in tokens:
                yield _chunk(text := text + token, token)
            await self._memory.aput_messages(_exchange(message, text))

        return _streaming(nodes, metadata, achat_stream=chunks())

    def _recall(self, message: str, given: Messages) -> History:
        if given is not None:
            self._memory.set(list(given))
        return history_in(self._memory.get(input=message), self._memory.get_all())

    async def _arecall(self, message: str, given: Messages) -> History:
        if given is not None:
            await self._memory.aset(list(given))
        return history_in(await self._memory.aget(input=message), await self._memory.aget_all())


def _exchange(message: str, reply: str) -> list[ChatMessage]:
    return [ChatMessage(role="user", content=message), ChatMessage(role="assistant", content=reply)]


def _chunk(so_far: str, token: str) -> ChatResponse:
    return ChatResponse(message=ChatMessage(role="assistant", content=so_far), delta=token)


def _response(answer: Answer) -> AgentChatResponse:
    metadata = outcome_fields(answer)
    return AgentChatResponse(answer.text, source_nodes=nodes_in(answer), metadata=metadata)


def _streaming(
    nodes: list[NodeWithScore], metadata: dict[str, Any], **stream: Any
) -> StreamingAgentChatResponse:
    response = StreamingAgentChatResponse(source_nodes=nodes, is_writing_to_memory=False, **stream)
    response.metadata = metadata  # type: ignore[attr-defined]
    return response
