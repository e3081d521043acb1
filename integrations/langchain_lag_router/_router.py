"""LagRouter hands its input to one of the user's branches. LagDecider only says which."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Annotated, Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable
from langchain_core.runnables.graph import Graph
from pydantic import BeforeValidator

from lag_router import ROUTES, Decision
from lag_router._routing.policy import fall_back
from langchain_lag_router._base import RoutedRunnable
from langchain_lag_router._settings import annotate


def _as_runnable(branch: Any) -> Runnable[Any, Any]:
    if not (isinstance(branch, Runnable | Mapping) or callable(branch)):
        raise ValueError(f"a branch is a Runnable or a function, not {type(branch).__name__}")
    runnable: Runnable[Any, Any] = coerce_to_runnable(branch)
    return runnable


Branch = Annotated[Runnable[Any, Any], BeforeValidator(_as_runnable)]


class LagDecider(RoutedRunnable[Decision]):
    """Yields the input's Decision, for `RunnableBranch` and `.assign`."""

    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Decision:
        annotate(decision := self.router.route(*self._arguments(input, config)))
        return decision

    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Decision:
        annotate(decision := await self.router.aroute(*self._arguments(input, config)))
        return decision


class LagRouter(RoutedRunnable[Any]):
    """Routes the input's message, and hands the input, unchanged, to that route's branch.

    A route with no branch goes to `retrieve`. The branch finds the decision, as a dict, in
    `config["metadata"]["lag_decision"]`.
    """

    direct: Branch | None = None
    retrieve: Branch
    decompose: Branch | None = None
    clarify: Branch | None = None

    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        branch, config = self._choose(input, config)
        return branch.invoke(input, config, **kwargs)

    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        branch, config = await asyncio.to_thread(self._choose, input, config)
        return await branch.ainvoke(input, config, **kwargs)

    def _stream(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        branch, config = self._choose(input, config)
        yield from branch.stream(input, config, **kwargs)

    async def _astream(
        self, input: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Any]:
        branch, config = await asyncio.to_thread(self._choose, input, config)
        async for chunk in branch.astream(input, config, **kwargs):
            yield chunk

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

    def _choose(
        self, input: Any, config: RunnableConfig
    ) -> tuple[Runnable[Any, Any], RunnableConfig]:
        decision = self.router.route(*self._arguments(input, config))
        branches = self._branches()
        if decision.route not in branches:
            decision = fall_back(decision, f"there is no {decision.route} branch")
        annotate(decision)
        metadata = {**config.get("metadata", {}), "lag_decision": decision.to_dict()}
        return branches[decision.route], {**config, "metadata": metadata}
