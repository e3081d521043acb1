"""Which of the user's branches or nodes a decision leads to."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import call_func_with_variable_args

from lag_router import ROUTES, Decision, Router
from lag_router._calls import awaited
from lag_router._errors import InputError, raise_if_control_flow
from lag_router._routing.router import engine_of, with_engine
from lag_router._sources.targets import by_name, is_undecided, narrowed, unexcluded
from lag_router._telemetry import log_fallback
from lag_router._types import fall_back

T = TypeVar("T")


class Targets(Generic[T]):
    """`given` has a target for some routes and for "off_topic". A dict has one for each source."""

    def __init__(self, given: Mapping[str, T | Mapping[Any, T] | None]) -> None:
        self._keys = {route: list(t) for route, t in given.items() if isinstance(t, Mapping)}
        self._several = {route: by_name(t) for route, t in given.items() if isinstance(t, Mapping)}
        self._one: dict[str, T] = {
            route: t for route, t in given.items() if not (t is None or isinstance(t, Mapping))
        }

    def labelled(self) -> dict[str, T]:
        named = self._several.items()
        return self._one | {f"{r}: {name}": t for r, each in named for name, t in each.items()}

    def bind(self, router: Router, embedder: Any) -> Router:
        if self._keys:
            retrieve, decompose = (self._keys.get(r, ()) for r in ("retrieve", "decompose"))
            unserved = {r: _no_branch(r) for r in ROUTES if r not in (*self._one, *self._several)}
            router = with_engine(
                router, engine_of(router).choosing_by_route(retrieve, decompose, embedder, unserved)
            )
        elif embedder is not None:
            raise InputError(
                "embedder= chooses among sources, and none were given. "
                "Give retrieve={Source(name, description): ...}."
            )
        chooser = engine_of(router).chooser
        if "off_topic" in self._one and not (chooser.sources and chooser.embedder is not None):
            raise InputError(
                "off_topic= needs sources and an embedder, to know what is on topic. "
                "Give retrieve={Source(name, description): ...} and embedder=."
            )
        return router

    def follow(
        self, decision: Decision, router: Router, ask: Callable[[], Any] | None = None
    ) -> tuple[Decision, list[T]]:
        """The targets, best first. `ask` runs the user's own router, which names a source."""
        barred = engine_of(router).excluded_sources(decision)
        shut = [t for each in self._several.values() for name, t in each.items() if name in barred]
        off_topic = self._one.get("off_topic") if "off_topic" in decision.flags else None
        if off_topic is not None and off_topic not in (*shut, *barred):
            return decision.model_copy(update={"sources": ()}), [off_topic]
        if decision.route not in (*self._one, *self._several):
            decision = fall_back(decision, _no_branch(decision.route))
        if decision.route in self._one:
            return decision, [self._one[decision.route]]

        targets = unexcluded(self._several[decision.route], barred)
        if ask and len(targets) > 1 and (is_undecided(decision) or not decision.sources):
            decision = _deferred(decision, ask, targets, router)
        decision = narrowed(decision, decision.sources or [next(iter(targets))])
        return decision, [targets[name] for name in decision.sources]


def choice_of(selector: Any, input: Any, config: RunnableConfig) -> Any:
    """What the user's own router says. As a RunnableLambda, it would run a branch that it chose."""
    selector = _function_of(selector)
    if isinstance(selector, Runnable):
        return selector.invoke(input, config)
    return awaited(call_func_with_variable_args(selector, input, config))


def _function_of(given: Any) -> Any:
    if isinstance(given, RunnableLambda):
        return given.func if hasattr(given, "func") else given.afunc
    return given


def _no_branch(route: str) -> str:
    return f"there is no {route} branch"


def _deferred(
    decision: Decision, ask: Callable[[], Any], targets: Mapping[str, Any], router: Router
) -> Decision:
    try:
        said = ask()
        listed = said if isinstance(said, list | tuple) else [said]
        fits = [name for each in listed if (name := _named(each, targets))]
        if not fits:
            raise ValueError(f"The selector should return one of {', '.join(targets)}.")
    except Exception as error:
        raise_if_control_flow(error)
        log_fallback(
            "The selector",
            error,
            "the best source is used",
            private=engine_of(router).gateway.redacts,
        )
        return decision.model_copy(update={"flags": (*decision.flags, "selector_failed")})
    return narrowed(decision, list(dict.fromkeys(fits)), "deferred")


def _named(said: Any, targets: Mapping[str, Any]) -> str | None:
    """A graph's old router names the node, and a chain's may return the branch itself."""
    if isinstance(said, str):
        return next((name for name, target in targets.items() if said in (name, target)), None)
    return next((n for n, t in targets.items() if _function_of(t) is _function_of(said)), None)
