"""What our Runnables share: one callback run a call, and one model call a batch."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

from langchain_core.runnables import (
    ConfigurableFieldSpec,
    Runnable,
    RunnableConfig,
    RunnableSerializable,
)
from langchain_core.runnables.utils import get_unique_config_specs
from pydantic import BaseModel, ConfigDict, ValidationError

from lag_router import Router
from lag_router._kit import (
    Conversation,
    InputError,
    Route,
    off_loop,
    prescored,
    router_or_default,
)
from langchain_lag_router._inputs import read_input
from langchain_lag_router._settings import PER_CALL, Arguments, arguments

Output = TypeVar("Output")


# Without "forbid", a misspelt branch would be dropped in silence.
STRICT = ConfigDict(extra="forbid", arbitrary_types_allowed=True)


class HasRouter(BaseModel):
    """List it first among a class's bases, so that it can reword their validation errors."""

    model_config = STRICT

    router: Router = None  # type: ignore[assignment]

    def __init__(self, *, router: Router | None = None, **fields: Any) -> None:
        try:
            super().__init__(router=router_or_default(router), **fields)
        except ValidationError as error:
            problems = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            takes = ", ".join(type(self).model_fields)
            raise InputError(f"{type(self).__name__}: {problems}. It takes {takes}.") from None
        if bind := getattr(self, "_bound", None):  # once, so that sources are embedded once
            self.router = bind(self.router)


class RoutesItsInput(HasRouter):
    """The fields of a Runnable that finds a message in its input, a retriever included."""

    force: Route | None = None
    key: str | None = None
    """Where a dict input holds the message, if not under one of the usual keys."""

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        """Ours, and those of the Runnables that it holds."""
        values = [x for _, v in self for x in (v.values() if isinstance(v, dict) else [v])]
        held = [value for value in values if isinstance(value, Runnable)]
        specs = [spec for each in held for spec in each.config_specs]
        return get_unique_config_specs([*PER_CALL, *specs])

    def _arguments(self, input: Any, config: RunnableConfig) -> Arguments:
        return arguments(input, config, self.key, self.force)


class RoutedRunnable(RoutesItsInput, RunnableSerializable[Any, Output], Generic[Output]):
    model_config = STRICT

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return self._call_with_config(partial(self._run, **kwargs), input, config)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Output:
        return await self._acall_with_config(partial(self._arun, **kwargs), input, config)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Output]:
        def run(_: Any, config: RunnableConfig) -> Iterator[Output]:
            return self._stream(input, config, **kwargs)

        return self._transform_stream_with_config(iter([input]), partial(run), config)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Output]:
        def run(_: Any, config: RunnableConfig) -> AsyncIterator[Output]:
            return self._astream(input, config, **kwargs)

        return self._atransform_stream_with_config(_only(input), partial(run), config)

    def batch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Output]:
        return Runnable.batch(self._prescored(inputs), inputs, config, **kwargs)

    async def abatch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Output]:
        scored = await off_loop(partial(self._prescored, inputs))
        return await Runnable.abatch(scored, inputs, config, **kwargs)

    # These four run inside our callback run, and their config is its children's.
    @abstractmethod
    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Output: ...

    @abstractmethod
    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Output: ...

    def _stream(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Output]:
        yield self._run(input, config, **kwargs)

    async def _astream(
        self, input: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Output]:
        yield await self._arun(input, config, **kwargs)

    def _prescored(self, inputs: list[Any]) -> Self:
        conversations = []
        for each in () if self.force else inputs:
            with suppress(InputError):  # it raises again in its own run, where it fails alone
                conversations.append(Conversation.read(read_input(each, self.key)[0]))
        return self.model_copy(update={"router": prescored(self.router, conversations)})


async def _only(item: Any) -> AsyncIterator[Any]:
    yield item
