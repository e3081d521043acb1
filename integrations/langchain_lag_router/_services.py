"""Presents LangChain's models and retrievers to the Pipeline as plain functions.

They take their config from the context, where LangChain keeps the current run's. That is how a
tenant's filter and the parent run reach every search, on whichever thread it runs.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from pydantic import BaseModel, SkipValidation

from lag_router import Answer, Pipeline, Router
from lag_router._kit import (
    Flow,
    InputError,
    Overrides,
    WrappedPassage,
    as_piece,
    by_name,
    check_keys,
    choosing_among,
    for_each,
    originals,
)
from langchain_lag_router._interrupts import in_order
from langchain_lag_router._settings import router_in

# A Runnable, or a function that makes one from the call's config.
Part = Runnable[Any, Any] | Callable[[RunnableConfig], Runnable[Any, Any]]


class Parts(BaseModel):
    """What LagChain and LagRetriever hand to the Pipeline."""

    model_config = {"arbitrary_types_allowed": True}

    llm: Part | dict[str, Part] | None
    """One, or one for each tier, such as {"cheap": small, "capable": large}."""
    retriever: Part | dict[Any, Part]
    """One, or one for each source. A key is a Source, or the name of one of the router's."""
    step_llm: Part | dict[str, Part] | None = None
    planner: Callable[..., Any] | None = None
    reader: Callable[..., Any] | None = None
    embedder: Embeddings | Callable[..., Any] | None = None
    prompts: SkipValidation[Overrides | None] = None
    count_tokens: Callable[[str], int] | None = None

    def _bound(self, router: Router) -> Router:
        for name in ("llm", "step_llm"):
            check_keys(name, getattr(self, name), router.config)
        if not isinstance(self.retriever, dict):
            return router
        return choosing_among(router, self.retriever, self.embedder)


class _LastReply(BaseCallbackHandler):
    """The id under which a model's reply was streamed, which a parser after it drops."""

    run_inline = True
    id: str | None = None

    def on_llm_end(self, response: Any, **_: Any) -> None:
        self.id = getattr(getattr(response.generations[0][0], "message", None), "id", None)


class Bridge(Pipeline):
    """One call's Pipeline. `search_options` go to every search."""

    def __init__(
        self,
        parts: Parts,
        router: Router,
        config: RunnableConfig,
        *,
        is_async: bool,
        streams: bool = False,
        search_options: dict[str, Any] | None = None,
    ) -> None:
        self.reply: Any = None  # the final message, whose id a graph must keep
        self.parsed = _LastReply()
        self._is_async, self._config = is_async, config
        llm, step_llm = (
            for_each(getattr(parts, name), partial(resolve, name, config=config))
            for name in ("llm", "step_llm")
        )

        def search(part: Part) -> Callable[[Any], Any]:
            retriever = resolve("retriever", part, config)
            bound = retriever.bind(**search_options) if search_options else retriever
            return self._service(bound, _passages)

        embedder = parts.embedder
        if isinstance(embedder, Embeddings):
            embedder = embedder.aembed_documents if is_async else embedder.embed_documents
        super().__init__(
            retriever=(
                {name: search(part) for name, part in by_name(parts.retriever).items()}
                if isinstance(parts.retriever, dict)
                else search(parts.retriever)
            ),
            router=router_in(config, router),
            planner=parts.planner,
            reader=parts.reader,
            embedder=embedder,
            prompts=parts.prompts,
            count_tokens=parts.count_tokens,
        )
        inner = llm if step_llm is None else step_llm
        self._services = replace(
            self._services,
            write=for_each(llm, self._streamed if streams else self._written),
            clarify=self._unseen(llm, "clarify"),
            plan=self._unseen(inner, "plan"),
            read=self._unseen(inner, "read"),
            rewrite=self._unseen(inner, "rewrite"),
            look=self._unseen(inner, "look"),
            span=_astep if is_async else _step,
        )

    def _start(self, *asked: Any, **options: Any) -> Flow[None]:
        return in_order(super()._start(*asked, **options), self._config, is_async=self._is_async)

    def _streamed(self, llm: Runnable[Any, Any]) -> Callable[[Any], Any]:
        return partial(_astream if self._is_async else _stream, llm)

    def _written(self, llm: Runnable[Any, Any]) -> Callable[[Any], Any]:
        if not isinstance(llm, BaseChatModel):
            llm = llm.with_config(callbacks=[self.parsed])
        return self._service(llm, self._keep)

    def _unseen(self, models: Any, purpose: str) -> Any:
        return for_each(models, partial(self._service, read=as_piece, unseen=purpose))

    def _keep(self, reply: Any) -> Any:
        self.reply = reply
        return reply

    def _service(
        self, runnable: Runnable[Any, Any], read: Callable[[Any], Any], unseen: str | None = None
    ) -> Callable[[Any], Any]:
        def config() -> RunnableConfig:
            current = ensure_config()
            if unseen is None:
                return current
            # Without the tag, LangGraph would stream these tokens to the user.
            return {**current, "run_name": unseen, "tags": [*current.get("tags", ()), "nostream"]}

        async def acall(asked: Any) -> Any:
            return read(await runnable.ainvoke(_input(asked), config()))

        def call(asked: Any) -> Any:
            try:
                return read(runnable.invoke(_input(asked), config()))
            except NotImplementedError:  # it is async-only, and the Pipeline can await
                return acall(asked)

        return acall if self._is_async or _is_async_lambda(runnable) else call


def documents_in(answer: Answer) -> list[Document]:
    return originals(answer, Document, lambda p: Document(p.text, id=p.id, metadata=p.metadata))


def resolve(name: str, part: Part | None, config: RunnableConfig) -> Any:
    if part is None or isinstance(part, Runnable):
        return part
    remedy = (
        f"A function given as {name}= takes the config and returns a Runnable. "
        "Wrap any other function in RunnableLambda."
    )
    try:
        made = part(config)
    except Exception as error:
        error.add_note(remedy)
        raise
    if not isinstance(made, Runnable):
        raise InputError(f"{remedy} This one returned {type(made).__name__}.")
    return made


def _is_async_lambda(runnable: Runnable[Any, Any]) -> bool:
    runnable = getattr(runnable, "bound", runnable)
    return isinstance(runnable, RunnableLambda) and not hasattr(runnable, "func")


def _input(asked: Any) -> Any:
    return asked if isinstance(asked, str) else convert_to_messages(asked)


def _passages(documents: Any) -> list[WrappedPassage]:
    if not (
        isinstance(documents, list | tuple) and all(isinstance(d, Document) for d in documents)
    ):
        raise InputError("The retriever should return a list of Documents.")
    return [
        WrappedPassage(d.page_content, d.id, metadata=d.metadata, original=d) for d in documents
    ]


def _stream(llm: Runnable[Any, Any], messages: Any) -> Iterator[Any] | AsyncIterator[Any]:
    if _is_async_lambda(llm):
        return _astream(llm, messages)
    return llm.stream(_input(messages), ensure_config())


async def _astream(llm: Runnable[Any, Any], messages: Any) -> AsyncIterator[Any]:
    async for chunk in llm.astream(_input(messages), ensure_config()):
        yield chunk


def _step(question: str, work: Callable[[], Any]) -> Any:
    return RunnableLambda(lambda _: work(), name="step").invoke(question)


async def _astep(question: str, work: Callable[[], Awaitable[Any]]) -> Any:
    async def run(_: str) -> Any:
        return await work()

    return await RunnableLambda(run, name="step").ainvoke(question)
