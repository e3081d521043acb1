"""LagRouter hands its input to one of the user's branches. LagDecider only says which."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase, coerce_to_runnable
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.graph import Graph
from pydantic import BeforeValidator, Field, ValidationInfo

from lag_router import Decision, Router, Source
from lag_router._kit import (
    ROLES,
    InputError,
    Targets,
    engine_of,
    narrowed,
    off_loop,
    stands_aside,
    with_own_targets,
)
from langchain_lag_router._base import RoutedRunnable, RoutesItsInput
from langchain_lag_router._branches import bind, follow, follow_selector
from langchain_lag_router._inputs import as_written
from langchain_lag_router._settings import annotate, force_in, in_a_turn, router_in


def _as_runnable(branch: Any) -> Runnable[Any, Any]:
    if not (isinstance(branch, Runnable | Mapping) or callable(branch)):
        raise ValueError(f"a branch is a Runnable or a function, not {type(branch).__name__}")
    runnable: Runnable[Any, Any] = coerce_to_runnable(branch)
    return runnable


def _as_branches(given: Any, info: ValidationInfo) -> Any:
    """LangChain reads a dict as a RunnableParallel, and so do we, unless its keys are sources."""
    chooser = engine_of(info.data["router"]).chooser
    if isinstance(given, Mapping) and any(isinstance(k, Source) or chooser.get(k) for k in given):
        return {key: _as_runnable(branch) for key, branch in given.items()}
    return _as_runnable(given)


Branch = Annotated[Runnable[Any, Any], BeforeValidator(_as_runnable)]
Branches = Annotated[Any, BeforeValidator(_as_branches)]


class LagDecider(RoutedRunnable[Decision]):
    """Yields the input's Decision, for `RunnableBranch` and `.assign`."""

    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Decision:
        router = router_in(config, self.router)
        annotate(decision := router.route(*self._arguments(input, config)))
        return decision

    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Decision:
        router = router_in(config, self.router)
        annotate(decision := await router.aroute(*self._arguments(input, config)))
        return decision


class LagRouter(RoutedRunnable[Any]):
    """Routes the input's message, and hands the input to that route's branch.

    A route with no branch goes to `retrieve`. A retriever gets the decision's query in place of
    the input. Any branch finds the Decision in `config["configurable"]["lag_decision"]`.

    `retrieve` and `decompose` may be dicts with a branch for each source. Where the best are
    close, `selector` gets the input and names one. Without it they all run, if they are retrievers
    or `combine` can make one output from a list of theirs. Otherwise the best one runs.

    `routes` has a branch for each Route of your own.
    """

    direct: Branch | None = None
    retrieve: Branches
    decompose: Branches | None = None
    clarify: Branch | None = None
    off_topic: Branch | None = None
    routes: dict[Any, Branch] = Field(default_factory=dict)  # by name, once it is built
    embedder: Any = None
    selector: Branch | None = None
    combine: Callable[[list[Any]], Any] | None = None

    def _run(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        branch, input, config = self._choose(input, config)
        return branch.invoke(input, config, **kwargs)

    async def _arun(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        branch, input, config = await off_loop(partial(self._choose, input, config))
        return await branch.ainvoke(input, config, **kwargs)

    def _stream(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        branch, input, config = self._choose(input, config)
        yield from branch.stream(input, config, **kwargs)

    async def _astream(
        self, input: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Any]:
        branch, input, config = await off_loop(partial(self._choose, input, config))
        async for chunk in branch.astream(input, config, **kwargs):
            yield chunk

    def get_graph(self, config: RunnableConfig | None = None) -> Graph:
        graph = Graph()
        start = graph.add_node(self.get_input_schema(config))
        choice = graph.add_node(self)
        end = graph.add_node(self.get_output_schema(config))
        graph.add_edge(start, choice)
        for route, branch in self._targets().labelled().items():
            drawn = branch.get_graph(config)
            drawn.trim_first_node()
            drawn.trim_last_node()
            first, last = graph.extend(drawn)
            graph.add_edge(choice, first or end, route, conditional=True)
            if last:
                graph.add_edge(last, end)
        return graph

    def _targets(self) -> Targets[Runnable[Any, Any]]:
        return Targets({name: getattr(self, name) for name in ROLES} | self.routes, "branch")

    def _bound(self, router: Router) -> Router:
        router, self.routes = with_own_targets(router, self.routes, self.embedder, "branch")
        return bind(router, self._targets(), self.embedder)

    def _choose(
        self, input: Any, config: RunnableConfig
    ) -> tuple[Runnable[Any, Any], Any, RunnableConfig]:
        """What to run, with its input and its config."""

        def route(router: Router) -> Decision:
            return router.route(*self._arguments(input, config))

        config = in_a_turn(config)
        router, targets = router_in(config, self.router), self._targets()
        is_aside = stands_aside(router, force_in(config) or self.force)
        if self.selector and is_aside:
            decision, said = follow_selector(router, route, targets, self.selector, input, config)
            branches, query = _runnables(said, targets), input
        else:
            decision, branches = follow(
                route(router), router, targets, self.selector, input, config
            )
            query = (
                as_written(self._arguments(input, config).message) if is_aside else decision.query
            )
        if len(branches) > 1 and not (self.combine or all(map(_is_retriever, branches))):
            decision, branches = narrowed(decision, decision.sources[:1]), branches[:1]
        annotate(decision)
        config = _with_decision(config, decision)
        if len(branches) == 1:
            return branches[0], query if _takes_a_query(branches[0]) else input, config
        fed = [RunnableLambda(lambda _: query) | b if _takes_a_query(b) else b for b in branches]
        return self._joined(decision, fed), input, config

    def _joined(self, decision: Decision, branches: list[Runnable[Any, Any]]) -> Runnable[Any, Any]:
        join = self.combine or (lambda found: [each for documents in found for each in documents])
        names = decision.sources or [str(position) for position in range(len(branches))]
        together = RunnableParallel(dict(zip(names, branches, strict=True)))
        return together | (lambda outputs: join([outputs[name] for name in names]))


def _runnables(said: Any, targets: Targets[Any]) -> list[Runnable[Any, Any]]:
    listed = said if isinstance(said, list) else [said]
    if not listed or not all(isinstance(each, Runnable) or callable(each) for each in listed):
        raise InputError(
            "selector= should return a branch, or the name of its route or source: "
            f"{', '.join(targets.labelled())}."
        )
    return list(map(_as_runnable, listed))


def _is_retriever(branch: Runnable[Any, Any]) -> bool:
    return isinstance(getattr(branch, "bound", branch), BaseRetriever)


def _takes_a_query(branch: Runnable[Any, Any]) -> bool:
    """Whether it starts with a retriever. One of ours reads the whole input for itself."""
    if isinstance(branch, RunnableSequence):
        return _takes_a_query(branch.first)
    if isinstance(branch, RunnableBindingBase):
        return _takes_a_query(branch.bound)
    if isinstance(branch, DynamicRunnable):
        return _takes_a_query(branch.default)
    if isinstance(branch, RunnableWithFallbacks):
        return _takes_a_query(branch.runnable)
    return isinstance(branch, BaseRetriever) and not isinstance(branch, RoutesItsInput)


def _with_decision(config: RunnableConfig, decision: Decision) -> RunnableConfig:
    """Traces and checkpoints copy a configurable str, but not an object, so the query stays out."""
    return {
        **config,
        "metadata": {**config.get("metadata", {}), "lag_decision": decision._without_text()},
        "configurable": {**config.get("configurable", {}), "lag_decision": decision},
    }
