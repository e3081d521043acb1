"""LagRouter: a Runnable that hands its input to one of the user's branches."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NamedTuple

from langchain_core.runnables import ConfigurableFieldSpec, Runnable, RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.graph import Graph
from langchain_core.runnables.utils import get_unique_config_specs
from pydantic import BeforeValidator

from lag_router import ROUTES, Decision
from lag_router._errors import InputError
from lag_router._routing.policy import fall_back
from langchain_lag_router._base import RoutedRunnable
from langchain_lag_router._inputs import read_input


def _as_runnable(branch: Any) -> Runnable[Any, Any]:
    if not isinstance(branch, Runnable | Mapping | Callable):  # type: ignore[arg-type]
        raise ValueError(f"a branch is a Runnable or a function, not {type(branch).__name__}")
    return coerce_to_runnable(branch)


Branch = Annotated[Runnable[Any, Any], BeforeValidator(_as_runnable)]


class _Decided(NamedTuple):
    """An input whose decision `batch` has made already, if it has one."""

    input: Any
    decision: Decision | None


class LagRouter(RoutedRunnable[Any]):
    """Routes the input's message, and hands the input, unchanged, to that route's branch.

    A route with no branch goes to `retrieve`. The branch finds the decision, as a dict, in
    `config["metadata"]["lag_decision"]`.
    """

    direct: Branch | None = None
    retrieve: Branch
    decompose: Branch | None = None
    clarify: Branch | None = None

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        input, decided = input if isinstance(input, _Decided) else (input, None)

        def run(input: Any, config: RunnableConfig) -> Any:
            branch, config = self._enter(decided or self._decide(input), config)
            return branch.invoke(input, config, **kwargs)

        return self._call_with_config(run, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        input, decided = input if isinstance(input, _Decided) else (input, None)

        async def run(input: Any, config: RunnableConfig) -> Any:
            decision = decided or await asyncio.to_thread(self._decide, input)
            branch, config = self._enter(decision, config)
            return await branch.ainvoke(input, config, **kwargs)

        return await self._acall_with_config(run, input, config)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        def run(_: Iterator[Any], config: RunnableConfig) -> Iterator[Any]:
            branch, config = self._enter(self._decide(input), config)
            yield from branch.stream(input, config, **kwargs)

        return self._transform_stream_with_config(iter([input]), run, config)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        async def run(_: AsyncIterator[Any], config: RunnableConfig) -> AsyncIterator[Any]:
            branch, config = self._enter(await asyncio.to_thread(self._decide, input), config)
            async for chunk in branch.astream(input, config, **kwargs):
                yield chunk

        return self._atransform_stream_with_config(only(input), run, config)

    def batch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Any]:
        return super().batch(self._decide_all(inputs), config, **kwargs)

    async def abatch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Any]:
        decided = await asyncio.to_thread(self._decide_all, inputs)
        return await super().abatch(decided, config, **kwargs)

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        branches = self._branches().values()
        return get_unique_config_specs(spec for branch in branches for spec in branch.config_specs)

    def get_graph(self, config: RunnableConfig | None = None) -> Graph:
        graph = Graph()
        start = graph.add_node(self.get_input_schema(config))
        choice = graph.add_node(self)
        end = graph.add_node(self.get_output_schema(config))
        graph.add_edge(start, choice)
        for route, branch in self._branches().items():
            drawn = branch.get_graph(config)
            drawn.trim_first_node()
            drawn.trim_last_node()
            first, last = graph.extend(drawn)
            graph.add_edge(choice, first or end, route, conditional=True)
            if last:
                graph.add_edge(last, end)
        return graph

    def _branches(self) -> dict[str, Runnable[Any, Any]]:
        return {route: branch for route in ROUTES if (branch := getattr(self, route)) is not None}

    def _decide(self, input: Any) -> Decision:
        return self.router.route(*read_input(input, self.key), force=self.force)

    def _decide_all(self, inputs: list[Any]) -> list[Any]:
        """Score in one go. If an input is unusable, each is left to succeed or fail alone."""
        with suppress(InputError):
            asked = list(map(partial(read_input, key=self.key), inputs))
            messages, histories = [a.message for a in asked], [a.history for a in asked]
            decisions = self.router.route_batch(messages, histories, self.force)
            return list(map(_Decided, inputs, decisions))
        return inputs

    def _enter(
        self, decision: Decision, config: RunnableConfig
    ) -> tuple[Runnable[Any, Any], RunnableConfig]:
        branches = self._branches()
        if decision.route not in branches:
            decision = fall_back(decision, f"there is no {decision.route} branch")
        told = merge_configs(config, {"metadata": {"lag_decision": decision.to_dict()}})
        return branches[decision.route], told


async def only(item: Any) -> AsyncIterator[Any]:
    yield item
