"""Joins a router to the user's branches or nodes, and to the selector that they had before."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import call_func_with_variable_args

from lag_router import Decision, Router
from lag_router._kit import InputError, Targets, awaited, choosing_for, engine_of, watch

T = TypeVar("T")


def bind(router: Router, targets: Targets[Any], embedder: Any) -> Router:
    if targets.keys:
        router = choosing_for(router, targets, targets.keys, embedder)
    elif embedder is not None and not engine_of(router).routes:
        raise InputError(
            "embedder= chooses among sources or routes of your own, and none were given. "
            "Give retrieve={Source(name, description): ...}."
        )
    chooser = engine_of(router).chooser
    if "off_topic" in targets.serving and not (chooser.sources and chooser.embedder is not None):
        raise InputError(
            "off_topic= needs sources and an embedder, to know what is on topic. "
            "Give retrieve={Source(name, description): ...} and embedder=."
        )
    return router


def follow(
    decision: Decision,
    router: Router,
    targets: Targets[T],
    selector: Any,
    input: Any,
    config: RunnableConfig,
) -> tuple[Decision, list[T]]:
    """The decision as it is carried out, and its targets, best first."""
    engine = engine_of(router)
    shortlist = targets.shortlist(decision, engine.excluded_sources(decision))
    if selector and shortlist.is_open and engine.may_ask_selector(decision):
        try:
            said = _ask(selector, input, config)
            shortlist = shortlist.deferred_to(_names_in(said, shortlist.targets))
        except Exception as error:
            instead, private = "the best source is used", engine.gateway.redacts
            shortlist = shortlist.after_selector_failed(error, instead, private=private)
    return shortlist.settled()


def follow_selector(
    router: Router,
    route: Callable[[Router], Decision],
    targets: Targets[Any],
    selector: Any,
    input: Any,
    config: RunnableConfig,
) -> tuple[Decision, Any]:
    """Until the rollout is on, the selector alone chooses. A name is swapped for its target."""
    started = perf_counter()
    said = _ask(selector, input, config)
    seconds = perf_counter() - started
    named = {name or role: t for role, each in targets.serving.items() for name, t in each.items()}
    every = list(targets.labelled().values())

    def target(each: Any) -> Any:
        own = next((t for t in every if _function_of(t) == _function_of(each)), None)
        return own or (named.get(each, each) if isinstance(each, str) else each)

    is_list = isinstance(said, list | tuple)
    chosen = list(map(target, said if is_list else [said]))
    decision = watch(router, route, targets.choice_of(chosen, seconds))
    return decision, chosen if is_list else chosen[0]


def _ask(selector: Any, input: Any, config: RunnableConfig) -> Any:
    """What the user's own router says. As a RunnableLambda, it would run a branch that it chose."""
    selector = _function_of(selector)
    if isinstance(selector, Runnable):
        return selector.invoke(input, config)
    return awaited(call_func_with_variable_args(selector, input, config))


def _function_of(given: Any) -> Any:
    if isinstance(given, RunnableLambda):
        return given.func if hasattr(given, "func") else given.afunc
    return given


def _names_in(said: Any, targets: Mapping[str, Any]) -> list[str]:
    listed = said if isinstance(said, list | tuple) else [said]
    if not (names := [name for each in listed if (name := _named(each, targets))]):
        raise ValueError(f"The selector should return one of {', '.join(targets)}.")
    return list(dict.fromkeys(names))


def _named(said: Any, targets: Mapping[str, Any]) -> str | None:
    """A graph's old router names the node, and a chain's may return the branch itself."""
    if isinstance(said, str):
        return next((name for name, target in targets.items() if said in (name, target)), None)
    return next((n for n, t in targets.items() if _function_of(t) is _function_of(said)), None)
