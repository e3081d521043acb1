"""LagMiddleware: one decision a turn, which steers the agent's model, tools and searches."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr, ToolCallRequest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from lag_router import ROUTES, Decision, Router
from lag_router._calls import off_loop
from lag_router._errors import InputError, as_list
from lag_router._reasoning.clarify import plain_question
from lag_router._reasoning.models import known_keys, own_key
from lag_router._reasoning.writing import agent_context, mode_reply
from lag_router._routing.conversation import Conversation
from lag_router._routing.router import engine_of, router_or_default
from lag_router._types import Route
from langchain_lag_router._inputs import fields_of, read_input
from langchain_lag_router._searches import REFUSED, Searches
from langchain_lag_router._settings import annotate, force_in, hints_in, router_in, stored

_NAMED_LIKE_A_SEARCH = re.compile("search|retriev|look_?up", re.IGNORECASE)
_MAX_REFUSED_WAVES = 3  # for a model that won't take no for an answer
_GIVEN_UP = "I could not finish within the searches allowed."
_UNDECIDED = {"route": "retrieve", "reason": ""}
_REFUSALS = {
    "route": "This tool is not available for this message. Reply without it.",
    "t_max": "The limit on searches is reached (t_max). Answer from what you have.",
    "saturated": "Searches find nothing new (saturated). Answer from what you have.",
}

Tools = Collection[str | BaseTool]


class LagState(AgentState[Any]):
    lag_decision: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    lag_context: NotRequired[Annotated[str, PrivateStateAttr]]


class LagMiddleware(AgentMiddleware[LagState, Any]):
    """Asks back when a message is unclear, and holds the agent's searches to t_max and γ.

    `models` gives a route or a tier its own, as in {"cheap": small, "capable": large}, and `tools`
    gives a route its own. `search_tools` are the ones that count as searches, and that `direct`
    does without; by default, those with "search", "retriev" or "lookup" in their name.

    List it before ModelFallbackMiddleware, or its choice of model undoes the fallback, and after a
    dynamic prompt, which would replace the envelope.
    """

    state_schema = LagState

    def __init__(
        self,
        *,
        models: Mapping[str, BaseChatModel | str] | None = None,
        tools: Mapping[Route, Tools] | None = None,
        search_tools: Tools | None = None,
        router: Router | None = None,
    ) -> None:
        super().__init__()
        self._router = router_or_default(router)
        keys = [*ROUTES, *known_keys(self._router.config)]
        self._models = {
            key: init_chat_model(model) if isinstance(model, str) else model
            for key, model in _keyed("models", models, keys).items()
        }
        self._allowed = {
            route: _names(each) for route, each in _keyed("tools", tools, ROUTES).items()
        }
        self._search_tools = None if search_tools is None else _names(search_tools)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: LagState, runtime: Any) -> dict[str, Any]:
        asked, config = read_input(state["messages"]), ensure_config()
        annotate(decision := self._router.route(*asked, force_in(config), hints_in(config)))
        update: dict[str, Any] = {"lag_decision": stored(decision.to_dict())}
        text = Conversation.read(asked.message).text
        reply = mode_reply(decision.mode) if "mode_set" in decision.flags else ""
        if decision.route == "clarify":
            reply = str(plain_question(text))
        context = "" if reply else agent_context(self._router, decision, text, hints_in(config))
        if context or state.get("lag_context"):
            update["lag_context"] = context
        if reply:
            update |= {"messages": [AIMessage(reply)], "jump_to": "end"}
            if "structured_response" in state:  # it is the previous turn's
                update["structured_response"] = None
        return update

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: LagState, runtime: Any) -> dict[str, Any]:
        return await off_loop(partial(self.before_agent, state, runtime))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        decision, searches = self._turn(request.state)
        if searches.refused_waves >= _MAX_REFUSED_WAVES:
            return AIMessage(_GIVEN_UP)
        response = handler(self._steer(request, decision, searches.halt()))
        return replace(response, result=list(map(searches.noted_on, response.result)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        decision, searches = self._turn(request.state)
        if searches.refused_waves >= _MAX_REFUSED_WAVES:
            return AIMessage(_GIVEN_UP)
        response = await handler(self._steer(request, decision, searches.halt()))
        return replace(response, result=list(map(searches.noted_on, response.result)))

    # A tool that is hidden from the model would still run if the model called it.
    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._refuse(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return self._refuse(request) or await handler(request)

    def _steer(
        self, request: ModelRequest[Any], decision: Decision, halt: str | None
    ) -> ModelRequest[Any]:
        tools = [tool for tool in request.tools if self._offers(tool, decision, halt)]
        key = own_key(
            self._models, decision.tier, engine_of(self._router).config_for(decision.mode)
        )
        model = self._models.get(decision.route, self._models[key] if key else request.model)
        if context := fields_of(request.state).get("lag_context"):
            request = request.override(system_message=_followed_by(request.system_message, context))
        return request.override(model=model, tools=tools)

    def _offers(self, tool: Any, decision: Decision, halt: str | None) -> bool:
        if not isinstance(tool, dict):
            return not self._objection(tool.name, decision, halt)
        # A provider's own tool, which runs on their side. Each has its way of naming one.
        names = [tool.get("name"), tool.get("type"), *tool]
        is_barred = any(
            source in names for source in engine_of(self._router).excluded_sources(decision)
        )
        return self._router.settings_for(decision).tools and not is_barred

    def _refuse(self, request: ToolCallRequest) -> ToolMessage | None:
        decision, searches = self._turn(request.state)
        call = request.tool_call
        objection = self._objection(call["name"], decision, searches.halt(call["id"]))
        if objection is None:
            return None
        return ToolMessage(
            _REFUSALS[objection],
            tool_call_id=call["id"],
            name=call["name"],
            status="error",
            response_metadata={REFUSED: objection},
        )

    def _objection(self, tool: str, decision: Decision, halt: str | None) -> str | None:
        if not self._router.settings_for(decision).tools or tool in engine_of(
            self._router
        ).excluded_sources(decision):
            return "route"
        if decision.route in self._allowed:
            if tool not in self._allowed[decision.route]:
                return "route"
        elif self._is_search(tool) and (decision.route == "direct" or _has_pinned()):
            return "route"
        return halt if self._is_search(tool) else None

    def _turn(self, state: Any) -> tuple[Decision, Searches]:
        state = fields_of(state)
        # A run that was checkpointed before we were added resumes with no decision.
        decision = Decision.model_validate(state.get("lag_decision") or _UNDECIDED)
        limits = (
            engine_of(router_in(ensure_config(), self._router)).config_for(decision.mode).halting
        )
        return decision, Searches(state["messages"], self._is_search, limits)

    def _is_search(self, tool: str) -> bool:
        if self._search_tools is None:
            return bool(_NAMED_LIKE_A_SEARCH.search(tool))
        return tool in self._search_tools


def _keyed(name: str, given: Any, keys: Sequence[str]) -> Mapping[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and set(given) <= set(keys)):
        raise InputError(f"{name}= takes a dict whose keys are among {', '.join(keys)}.")
    return given or {}


def _has_pinned() -> bool:
    return bool((hints_in(ensure_config()) or {}).get("pinned"))


def _followed_by(system: SystemMessage | None, text: str) -> SystemMessage:
    if system is None:
        return SystemMessage(text)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})


def _names(tools: Tools) -> set[str]:
    return {
        tool if isinstance(tool, str) else getattr(tool, "name", None) or tool.__name__  # type: ignore[attr-defined]
        for tool in as_list(tools, "A route's tools, or search_tools,")
    }
