"""What a caller can set per call, and what traces and state are told."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from langchain_core.runnables import ConfigurableFieldSpec, RunnableConfig
from langsmith import get_current_run_tree

from lag_router import Decision, Router
from lag_router._kit import Content, GivenHints, History, Route, Turn, sharing, with_halting
from langchain_lag_router._inputs import read_input

PER_CALL = [
    ConfigurableFieldSpec(id="lag_force", annotation=Route | None, description="Force a route."),
    ConfigurableFieldSpec(id="lag_gamma", annotation=float | None, description="Saturation, γ."),
    ConfigurableFieldSpec(id="lag_t_max", annotation=int | None, description="The step limit."),
    ConfigurableFieldSpec(id="lag_hints", annotation=dict[str, Any] | None, description="Hints."),
]
_TURN = "__lag_turn"
_graph_turns: WeakKeyDictionary[Any, Turn] = WeakKeyDictionary()


class Arguments(NamedTuple):
    """What `Router.route` and `Pipeline.ask` take."""

    message: Content
    history: History
    force: Route | None
    hints: GivenHints


def arguments(
    input: Any, config: RunnableConfig, key: str | None = None, force: Route | None = None
) -> Arguments:
    return Arguments(*read_input(input, key), force_in(config) or force, hints_in(config))


def force_in(config: RunnableConfig) -> Route | None:
    force: Route | None = config.get("configurable", {}).get("lag_force")
    return force


def hints_in(config: RunnableConfig) -> GivenHints:
    hints: GivenHints = config.get("configurable", {}).get("lag_hints")
    return hints


def router_in(config: RunnableConfig, router: Router) -> Router:
    given = {key: config.get("configurable", {}).get(f"lag_{key}") for key in ("gamma", "t_max")}
    halting = {key: value for key, value in given.items() if value is not None}
    return sharing(with_halting(router, halting) if halting else router, _turn_in(config))


def in_a_turn(config: RunnableConfig) -> RunnableConfig:
    """A config whose Runnables decide once between them."""
    if _turn_in(config) is not None:
        return config
    return {**config, "configurable": {**config.get("configurable", {}), _TURN: {}}}


def _turn_in(config: RunnableConfig) -> Turn | None:
    """An edge can't write state. But LangGraph makes one stream writer a run, so that names it."""
    given = config.get("configurable", {})
    if _TURN in given or "__pregel_scratchpad" not in given:
        return given.get(_TURN)
    return _graph_turns.setdefault(given["__pregel_runtime"].stream_writer, {})


def annotate(decision: Decision, **more: str) -> None:
    """Flat keys, which LangSmith can filter on. There is no run tree unless tracing is on."""
    if run := get_current_run_tree():
        shown = decision.model_dump(include={"route", "tier", "mode"})
        shown |= decision.complexity.model_dump() | more
        shown |= {"source": decision.source} if decision.source else {}
        run.add_metadata({f"lag_{name}": value for name, value in shown.items()})
