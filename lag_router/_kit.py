"""All that an integration takes from the core, beyond its public names."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from lag_router._calls import awaited, off_loop
from lag_router._errors import (
    InputError,
    MissingExtraError,
    needs,
    needs_extra,
    raise_if_control_flow,
)
from lag_router._llm import Piece, as_piece, llama_index_piece
from lag_router._options import picked_option
from lag_router._reasoning.agent import (
    AgentRules,
    AgentTurn,
    Refusal,
    Tool,
    ToolCall,
    context_for,
    passages_in,
    plain_question_for,
)
from lag_router._reasoning.answer import (
    Event,
    WrappedPassage,
    originals,
    outcome_fields,
    reply_flags,
    steps_behind,
)
from lag_router._reasoning.pipeline import choosing_among
from lag_router._reasoning.prompts import Overrides, openings_with, with_system_prompt
from lag_router._reasoning.search_tool import Query, check_tool, tool_result
from lag_router._reasoning.services import Flow, Inside, Together, check_keys, for_each, model_for
from lag_router._routing.asked import Asked
from lag_router._routing.conversation import MAX_TURNS, Conversation, command_in
from lag_router._routing.framework_messages import as_turn, llama_index_parts
from lag_router._routing.hints import GivenHints
from lag_router._routing.policy import unscored
from lag_router._routing.router import (
    Router,
    check_force,
    engine_of,
    router_or_default,
    with_engine,
)
from lag_router._scoring.embeddings import as_embedder
from lag_router._sources.source import Key, name_of
from lag_router._sources.targets import ROLES, Shortlist, Targets, by_name, narrowed, own_targets
from lag_router._telemetry import log_fallback
from lag_router._types import SEARCHING, Content, Decision, History, OldChoice, Route, amend

Turn = dict[Any, Asked]  # what each router has asked in one turn. It starts empty.


def without(router: Router | None, *routes: Route) -> Router:
    router = router_or_default(router)
    return with_engine(router, engine_of(router).without(*routes))


def always_searching(router: Router | None) -> Router:
    """For an agent's tool: the agent has decided to search, and is not to be asked back."""
    router = without(router, "direct", "clarify")
    if router.config.sources.off_topic != "refuse":
        return router
    return with_engine(router, engine_of(router).with_settings(sources={"off_topic": "retrieve"}))


def without_rewrites(router: Router) -> Router:
    return with_engine(router, engine_of(router).with_settings(reasoning={"rewrite": False}))


def prescored(router: Router, conversations: Iterable[Conversation]) -> Router:
    return with_engine(router, engine_of(router).prescored(list(conversations)))


def with_halting(router: Router, halting: Mapping[str, Any]) -> Router:
    """One call's limits, which beat those of any mode."""
    modes = {mode: {"halting": halting} for mode in router.config.modes}
    return with_engine(router, engine_of(router).with_settings(halting=halting, modes=modes))


def choosing_for(
    router: Router, targets: Targets[Any], keys: Mapping[str, Collection[Key]], embedder: Any
) -> Router:
    """The router, with each searching route choosing among the sources of its own targets."""
    retrieve, decompose = keys.get("retrieve", ()), keys.get("decompose", ())
    engine = engine_of(router).choosing_by_route(retrieve, decompose, embedder, targets.unserved)
    return with_engine(router, engine)


def with_own_targets(
    router: Router, given: object, embedder: Any, noun: str
) -> tuple[Router, dict[str, Any]]:
    """The router with the Routes that `routes=` has for keys, and each own route's target."""
    engine = engine_of(router)
    routes, targets = own_targets(given, engine.routes, noun)
    if routes and embedder is not None:
        as_embedder(embedder)  # so that a mistake raises now
    return with_engine(router, engine.with_routes(routes, embedder)) if targets else router, targets


def sharing(router: Router, turn: Turn | None) -> Router:
    """The router, asking nothing that it has already asked in this turn."""
    if turn is None:
        return router
    engine = engine_of(router)
    return with_engine(router, replace(engine, asked=turn.setdefault(engine.gateway, Asked())))


def stands_aside(router: Router, force: str | None = None) -> bool:
    """Whether the application should do just what it did without us."""
    return not force and router.config.rollout.state != "on"


def watch(
    router: Router, route: Callable[[Router], Decision], chosen: OldChoice | None = None
) -> Decision:
    """A decision for the record only, so no fault in making it reaches the application.

    `chosen` is where the application's own selector has sent the message.
    """
    engine, rollout = engine_of(router), router.config.rollout
    try:
        return route(with_engine(router, replace(engine, only_watches=True, chosen=chosen)))
    except Exception as error:
        raise_if_control_flow(error)
        log_fallback("Routing", error, "nothing is recorded", private=engine.gateway.redacts)
        state: Any = rollout.state
        taken = chosen.route if chosen else rollout.route
        return unscored(taken, "The message was not read.", engine.config, state)


def begin_turn(
    router: Router,
    read: Callable[[], tuple[Content, History]],
    force: str | None,
    hints: GivenHints,
) -> tuple[Decision, str]:
    """An agent's decision, and the text that follows its system prompt for the whole turn."""
    if stands_aside(router, force):
        return watch(router, lambda watching: watching.route(*read(), force, hints)), ""
    message, history = read()
    decision = router.route(message, history, force, hints)
    return decision, context_for(router, decision, message, hints)


def stored(fields: dict[str, Any]) -> dict[str, Any]:
    """What we put in a framework's state outlives this release, so it says which format it has."""
    return {"version": 1, **fields}
