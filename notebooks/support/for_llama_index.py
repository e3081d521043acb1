"""The corpus and the LLM as LlamaIndex sees them. Any retriever and LLM would do."""

from collections.abc import Iterator, Sequence
from typing import Any

from llama_index.core.chat_engine.types import AgentChatResponse
from llama_index.core.llms import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    CustomLLM,
    LLMMetadata,
)
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from lag_router import Answer, Passage
from support.corpus import Corpus
from support.replies import Replies


class Retriever(BaseRetriever):
    def __init__(self, corpus: Corpus, count: int) -> None:
        super().__init__()
        self._corpus, self._count = corpus, count

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = self._corpus.search(query_bundle.query_str, self._count)
        return [NodeWithScore(node=TextNode(text=text, id_=title)) for title, text in found.items()]


class ChatModel(CustomLLM):
    replies: Replies

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(is_chat_model=True)

    def chat(self, messages: Sequence[ChatMessage], **_: Any) -> ChatResponse:
        reply = self.replies([{"role": m.role.value, "content": m.content} for m in messages])
        return ChatResponse(message=ChatMessage(role="assistant", content=reply))

    def complete(self, prompt: str, formatted: bool = False, **_: Any) -> CompletionResponse:
        return CompletionResponse(text=self.replies([{"role": "user", "content": prompt}]))

    def stream_complete(self, prompt: str, *_: Any, **__: Any) -> Iterator[CompletionResponse]:
        text = self.complete(prompt).text
        yield CompletionResponse(text=text, delta=text)


def as_answer(response: AgentChatResponse) -> Answer:
    """The engine returns LlamaIndex's response. An Answer holds the same, and displays itself."""
    sources = tuple(Passage(found.text, found.node_id) for found in response.source_nodes)
    names = ("decision", "steps", "halt", "clarification", "flags")
    return Answer(response.response, sources=sources, **{n: response.metadata[n] for n in names})
