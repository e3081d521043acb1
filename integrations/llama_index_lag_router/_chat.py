"""LagChatEngine: LagQueryEngine with a memory of the conversation."""

import warnings
from collections.abc import AsyncGenerator, Generator
from typing import Any, Self

from llama_index.core import Settings
from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.llms import ChatMessage, ChatResponse
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from llama_index.core.prompts import PromptTemplate
from llama_index.core.schema import NodeWithScore
from llama_index.core.tools import ToolOutput

from lag_router import Answer, Decision, Router
from lag_router._kit import GivenHints, History, outcome_fields, router_or_default, without_rewrites
from llama_index_lag_router._engine import aup_to_tokens, up_to_tokens
from llama_index_lag_router._inputs import history_in
from llama_index_lag_router._services import Models, Parts, nodes_in
from llama_index_lag_router._tools import Retrievers

Messages = list[ChatMessage] | None
Template = str | PromptTemplate | None

_IN_PLACE_OF_CONTEXT = "(The passages come with the question.)"


class LagChatEngine(BaseChatEngine):
    """Routes each message in the light of the ones before. It takes LagQueryEngine's parts.

    As in LlamaIndex's own engines, a `chat_history` replaces the memory. A streamed turn is
    remembered once its last token has been read.
    """

    def __init__(
        self,
        llm: Models,
        retriever: Retrievers,
        *,
        memory: BaseMemory | None = None,
        system_prompt: str | None = None,
        **parts: Any,
    ) -> None:
        self._parts = Parts.checked(llm=llm, retriever=retriever, **parts)
        self._memory = ChatMemoryBuffer.from_defaults() if memory is None else memory
        self._system = [ChatMessage(role="system", content=system_prompt)] if system_prompt else []

    @classmethod
    def from_defaults(
        cls,
        retriever: Retrievers,
        llm: Models | None = None,
        chat_history: Messages = None,
        memory: BaseMemory | None = None,
        system_prompt: str | None = None,
        context_prompt: Template = None,
        context_refine_prompt: Template = None,
        condense_prompt: Template = None,
        skip_condense: bool = False,
        node_postprocessors: Any = None,
        verbose: bool = False,
        *,
        router: Router | None = None,
        prompts: Any = None,
        **parts: Any,
    ) -> Self:
        """Takes CondensePlusContextChatEngine's arguments, and makes no call to condense.

        A follow-up is searched for with the decision's query, unless `reasoning.rewrite` or a
        rewrite prompt asks for an LLM.
        """
        if context_refine_prompt or condense_prompt:
            warnings.warn(
                "LagChatEngine makes no call to condense or to refine, so condense_prompt and "
                "context_refine_prompt are not used. Remove them.",
                stacklevel=2,
            )
        router, prompts = router_or_default(router), dict(prompts or {})
        if skip_condense or not (router.config.reasoning.rewrite or "rewrite" in prompts):
            router = without_rewrites(router)
        if context_prompt:
            prompts.setdefault("answer", _instruction(context_prompt))
        if memory is None:
            memory = ChatMemoryBuffer.from_defaults(chat_history=list(chat_history or ()))
        return cls(
            llm or Settings.llm,
            retriever,
            memory=memory,
            system_prompt=system_prompt,
            router=router,
            prompts=prompts,
            node_postprocessors=node_postprocessors,
            **parts,
        )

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
        recalled = self._memory.get(input=message)
        return history_in([*self._system, *recalled], self._memory.get_all())

    async def _arecall(self, message: str, given: Messages) -> History:
        if given is not None:
            await self._memory.aset(list(given))
        recalled = await self._memory.aget(input=message)
        return history_in([*self._system, *recalled], await self._memory.aget_all())


def _instruction(context_prompt: str | PromptTemplate) -> str:
    template = PromptTemplate(context_prompt) if isinstance(context_prompt, str) else context_prompt
    return template.format(context_str=_IN_PLACE_OF_CONTEXT)


def _exchange(message: str, reply: str) -> list[ChatMessage]:
    return [ChatMessage(role="user", content=message), ChatMessage(role="assistant", content=reply)]


def _chunk(so_far: str, token: str) -> ChatResponse:
    return ChatResponse(message=ChatMessage(role="assistant", content=so_far), delta=token)


def _response(answer: Answer) -> AgentChatResponse:
    nodes, metadata = nodes_in(answer), outcome_fields(answer)
    sources = _sources(nodes, answer.decision)
    return AgentChatResponse(answer.text, sources, source_nodes=nodes, metadata=metadata)


def _sources(nodes: list[NodeWithScore], decision: Decision) -> list[ToolOutput]:
    """The search, as LlamaIndex's own chat engines report it."""
    asked = {"message": decision.query}
    return [ToolOutput("retriever", str(nodes), raw_input=asked, raw_output=nodes)]


def _streaming(
    nodes: list[NodeWithScore], metadata: dict[str, Any], **stream: Any
) -> StreamingAgentChatResponse:
    sources = _sources(nodes, metadata["decision"])
    response = StreamingAgentChatResponse(
        sources=sources, source_nodes=nodes, is_writing_to_memory=False, **stream
    )
    response.metadata = metadata  # type: ignore[attr-defined]
    return response
