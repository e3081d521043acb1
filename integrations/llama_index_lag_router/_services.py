"""Presents LlamaIndex's models and retrievers to the Pipeline as plain functions."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.llms import LLM, ChatMessage, CustomLLM, TextBlock
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle, TextNode

from lag_router import Answer, Passage, Pipeline, Router
from lag_router._kit import (
    InputError,
    Overrides,
    Piece,
    WrappedPassage,
    by_name,
    choosing_among,
    for_each,
    llama_index_piece,
    originals,
    router_or_default,
    sharing,
    with_system_prompt,
)
from llama_index_lag_router._inputs import turn_in
from llama_index_lag_router._tools import as_retrievers, is_async_retriever

Models = LLM | Mapping[str, LLM]  # one, or one for each tier


@dataclass(frozen=True, kw_only=True)
class Parts:
    """What the engines and LagRetriever hand to the Pipeline."""

    llm: Models | None
    retriever: BaseRetriever | Mapping[str, BaseRetriever]
    router: Router | None = None
    step_llm: Models | None = None
    planner: Callable[..., Any] | None = None
    reader: Callable[..., Any] | None = None
    embedder: BaseEmbedding | Callable[..., Any] | None = None
    node_postprocessors: Sequence[BaseNodePostprocessor] | None = None
    prompts: Overrides | None = None
    count_tokens: Callable[[str], int] | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Parts":
        if unknown := given.keys() - cls.__dataclass_fields__.keys():
            takes = ", ".join(cls.__dataclass_fields__)
            raise InputError(f"There is no argument {min(unknown)}. Use {takes}.")
        router = router_or_default(given.get("router"))  # one for every call, to count hung ones
        parts = replace(cls(**given), router=router)
        if not isinstance(parts.retriever, BaseRetriever):
            retrievers = as_retrievers(parts.retriever, router)
            # Here rather than at each call, so that the sources are embedded once.
            router = choosing_among(router, retrievers, parts.embedder)
            parts = replace(parts, retriever=by_name(retrievers), router=router)
        parts.pipeline(is_async=False)  # the Pipeline checks the rest
        return parts

    def pipeline(
        self, query: QueryBundle | None = None, *, is_async: bool, streams: bool = False
    ) -> Pipeline:
        def search(retriever: BaseRetriever, own: QueryBundle | None) -> Callable[..., Any]:
            awaits = is_async and is_async_retriever(retriever)
            return partial(self._asearch if awaits else self._search, retriever, own)

        return Pipeline(
            for_each(self.llm, partial(_writer, is_async=is_async, streams=streams)),
            search(self.retriever, query)
            if isinstance(self.retriever, BaseRetriever)
            # A bundle caches its embedding, and each source may have an embedder of its own.
            else {name: search(each, None) for name, each in self.retriever.items()},
            router=sharing(router_or_default(self.router), turn_in(query)),
            step_llm=for_each(
                self.step_llm or self.llm, partial(_chat, is_async=is_async, streams=False)
            ),
            planner=self.planner,
            reader=self.reader,
            embedder=self.embedder,
            prompts=self.prompts,
            count_tokens=self.count_tokens,
        )

    def _search(
        self, retriever: BaseRetriever, own: QueryBundle | None, question: str
    ) -> list[WrappedPassage]:
        return list(map(_passage, self.retrieve(retriever, _bundle(own, question))))

    def retrieve(self, retriever: BaseRetriever, query: QueryBundle) -> list[NodeWithScore]:
        nodes = retriever.retrieve(query)
        for postprocessor in self.node_postprocessors or ():
            nodes = postprocessor.postprocess_nodes(nodes, query)
        return nodes

    async def _asearch(
        self, retriever: BaseRetriever, own: QueryBundle | None, question: str
    ) -> list[WrappedPassage]:
        return list(map(_passage, await self.aretrieve(retriever, _bundle(own, question))))

    async def aretrieve(self, retriever: BaseRetriever, query: QueryBundle) -> list[NodeWithScore]:
        nodes = await retriever.aretrieve(query)
        for postprocessor in self.node_postprocessors or ():
            nodes = await postprocessor.apostprocess_nodes(nodes, query)
        return nodes


def nodes_in(answer: Answer) -> list[NodeWithScore]:
    return originals(answer, NodeWithScore, _pinned_node)


def _pinned_node(passage: Passage) -> NodeWithScore:
    """A Document is no TextNode, and `source_nodes[0].text` would raise on one.

    With no score, SimilarityPostprocessor would drop it.
    """
    if isinstance(own := getattr(passage, "original", None), TextNode):
        return NodeWithScore(node=own, score=1.0)
    node = TextNode(text=passage.text, metadata=dict(passage.metadata))
    if passage.id is not None:
        node.node_id = str(passage.id)
    for hidden in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys"):
        setattr(node, hidden, getattr(own, hidden, []))
    return NodeWithScore(node=node, score=1.0)


def _bundle(own: QueryBundle | None, question: str) -> QueryBundle:
    """A bundle caches its embedding, so only the query's own search may use the caller's."""
    return own if own and own.query_str.strip() == question else QueryBundle(question)


def _passage(found: NodeWithScore) -> WrappedPassage:
    text = found.node.get_content(MetadataMode.LLM)
    return WrappedPassage(text, found.node_id, found.score, found.metadata, original=found)


def _chat(llm: LLM, is_async: bool, streams: bool) -> Callable[..., Any]:
    if not isinstance(llm, LLM):
        raise InputError(
            "llm= and step_llm= take a LlamaIndex LLM, such as Settings.llm, or a dict of them."
        )
    if is_async and not _has_only_sync_methods(llm):
        return partial(_astream if streams else _areply, llm)
    return partial(_stream if streams else _reply, llm)


def _writer(llm: LLM, is_async: bool, streams: bool) -> Callable[..., Any]:
    """LlamaIndex's own engines apply the LLM's `system_prompt`, but its `chat` does not."""
    chat = _chat(llm, is_async, streams)
    if not (own := llm.system_prompt):
        return chat
    return lambda messages: chat(with_system_prompt(messages, own))


def _has_only_sync_methods(llm: LLM) -> bool:
    return isinstance(llm, CustomLLM) and type(llm).achat is CustomLLM.achat


def _reply(llm: LLM, messages: Any) -> Piece:
    return llama_index_piece(llm.chat(_chat_messages(messages)))


async def _areply(llm: LLM, messages: Any) -> Piece:
    return llama_index_piece(await llm.achat(_chat_messages(messages)))


def _stream(llm: LLM, messages: Any) -> Iterator[Piece]:
    for chunk in llm.stream_chat(_chat_messages(messages)):
        yield llama_index_piece(chunk, streamed=True)


async def _astream(llm: LLM, messages: Any) -> AsyncIterator[Piece]:
    async for chunk in await llm.astream_chat(_chat_messages(messages)):
        yield llama_index_piece(chunk, streamed=True)


def _chat_messages(messages: list[dict[str, Any]]) -> list[ChatMessage]:
    return [ChatMessage(role=turn["role"], blocks=_blocks(turn["content"])) for turn in messages]


def _blocks(content: Any) -> list[Any]:
    if isinstance(content, str):
        return [TextBlock(text=content)]
    return [part.get("block") or TextBlock(text=part["text"]) for part in content]
