"""Middleware for create_agent, and a classifier for LangChain's ModelRouterMiddleware."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from lag_router import Decision, Router
from lag_router._kit import (
    AgentRules,
    AgentTurn,
    Route,
    ToolCall,
    needs,
    off_loop,
    open_turn,
    router_or_default,
)
from langchain_lag_router._inputs import fields_of
from langchain_lag_router._settings import annotate, arguments, hints_in, router_in, stored

with needs('Install it: pip install "langchain>=1.7"', "langchain", "langchain_core", "langgraph"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
    from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr, ToolCallRequest
    from langchain.chat_models import init_chat_model

    from langchain_lag_router._decision_model import LagDecisionModel

__all__ = ["LagDecisionModel", "LagMiddleware"]

_REFUSED = "lag_refused"  # marks the result of a call that we did not run
_BEFORE = "lag_before"  # on a reply: the counts of its turn so far
_UNDECIDED = {"route": "retrieve", "reason": ""}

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
        self._rules = AgentRules(self._router, models, tools, search_tools)
        for key, model in self._rules.models.items():
            self._rules.models[key] = init_chat_model(model) if isinstance(model, str) else model

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: LagState, runtime: Any) -> dict[str, Any]:
        asked = arguments(state["messages"], ensure_config())
        annotate(decision := self._router.route(*asked))
        update: dict[str, Any] = {"lag_decision": stored(decision.to_dict())}
        reply, context = open_turn(self._router, decision, asked.message, asked.hints)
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
        turn = self._turn(request.state)
        if turn.last_word:
            return AIMessage(turn.last_word)
        return _with_counts(handler(_steered(request, turn)), turn)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        turn = self._turn(request.state)
        if turn.last_word:
            return AIMessage(turn.last_word)
        return _with_counts(await handler(_steered(request, turn)), turn)

    # A tool that is hidden from the model would still run if the model called it.
    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._refuse(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return self._refuse(request) or await handler(request)

    def _refuse(self, request: ToolCallRequest) -> ToolMessage | None:
        call = request.tool_call
        if (refusal := self._turn(request.state).refusal(call["name"], call["id"])) is None:
            return None
        return ToolMessage(
            refusal.text,
            tool_call_id=call["id"],
            name=call["name"],
            status="error",
            response_metadata={_REFUSED: refusal.cause},
        )

    def _turn(self, state: Any) -> AgentTurn:
        state, config = fields_of(state), ensure_config()
        # A run that was checkpointed before we were added resumes with no decision.
        decision = Decision.model_validate(state.get("lag_decision") or _UNDECIDED)
        latest = takewhile(lambda m: not isinstance(m, HumanMessage), reversed(state["messages"]))
        messages = list(latest)[::-1]
        results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
        replies = [message for message in messages if isinstance(message, AIMessage)]
        waves = [[self._made(call, results) for call in reply.tool_calls] for reply in replies]
        unseen = replies[0].response_metadata.get(_BEFORE, {}) if replies else {}
        router = router_in(config, self._router)
        return AgentTurn(router, self._rules, decision, hints_in(config), waves, unseen)

    def _made(self, call: Mapping[str, Any], results: Mapping[str, ToolMessage]) -> ToolCall:
        made = ToolCall(call["id"] or "", call["name"])
        if (result := results.get(made.id)) is None:
            return made
        passages = _passages(result) if self._rules.is_search(made.tool) else ()
        return made._replace(passages=passages, refused=_REFUSED in result.response_metadata)


def _passages(result: ToolMessage) -> list[str]:
    if result.status == "error":
        return []
    if isinstance(result.artifact, list) and all(isinstance(d, Document) for d in result.artifact):
        return [document.page_content for document in result.artifact]
    # A blank line is what create_retriever_tool puts between documents.
    return [text for text in result.text.split("\n\n") if text.strip()]


def _steered(request: ModelRequest[Any], turn: AgentTurn) -> ModelRequest[Any]:
    if context := fields_of(request.state).get("lag_context"):
        request = request.override(system_message=_followed_by(request.system_message, context))
    tools = [tool for tool in request.tools if _is_offered(tool, turn)]
    return request.override(model=turn.model(request.model), tools=tools)


def _is_offered(tool: BaseTool | dict[str, Any], turn: AgentTurn) -> bool:
    if isinstance(tool, dict):  # a provider's own, which runs on their side. Each names it its way.
        return turn.permits(tool.get("name"), tool.get("type"), *tool)
    return turn.refusal(tool.name) is None


def _with_counts(response: Any, turn: AgentTurn) -> Any:
    """A summary may replace the start of the turn, so later replies carry its counts."""

    def noted(reply: Any) -> Any:
        if not (getattr(reply, "tool_calls", None) and any(turn.counts.values())):
            return reply
        metadata = {**reply.response_metadata, _BEFORE: stored(turn.counts)}
        return reply.model_copy(update={"response_metadata": metadata})

    return replace(response, result=list(map(noted, response.result)))


def _followed_by(system: SystemMessage | None, text: str) -> SystemMessage:
    if system is None:
        return SystemMessage(text)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})
