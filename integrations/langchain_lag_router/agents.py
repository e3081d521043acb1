"""Middleware for create_agent, and a classifier for LangChain's ModelRouterMiddleware."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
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
    Refusal,
    Tool,
    ToolCall,
    begin_turn,
    needs,
    off_loop,
    passages_in,
    router_or_default,
    stands_aside,
    stored,
)
from langchain_lag_router._inputs import fields_of, read_input
from langchain_lag_router._search_tool import IS_A_SEARCH
from langchain_lag_router._settings import (
    annotate,
    force_in,
    hints_in,
    router_in,
)

with needs('Install it: pip install "langchain>=1.7"', "langchain", "langchain_core", "langgraph"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import (
        ExtendedModelResponse,
        OmitFromInput,
        PrivateStateAttr,
        ToolCallRequest,
    )
    from langchain.chat_models import init_chat_model
    from langgraph.types import Command

    from langchain_lag_router._decision_model import LagDecisionModel

__all__ = ["LagDecisionModel", "LagMiddleware"]

_REFUSED = "lag_refused"  # marks the result of a call that we did not run
_BEFORE = "lag_before"  # on a reply: the counts of its turn so far
_FINDS_TOOLS = "langchain_tool_search"  # in the metadata of ToolSearchMiddleware's own tools
_UNDECIDED = {"route": "retrieve", "reason": ""}

Tools = Collection[str | BaseTool]


class LagState(AgentState[Any]):
    lag_decision: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    lag_withheld: NotRequired[Annotated[list[dict[str, Any]], OmitFromInput]]
    lag_context: NotRequired[Annotated[str, PrivateStateAttr]]


class LagMiddleware(AgentMiddleware[LagState, Any]):
    """Gives each turn its model and tools, and holds the agent's searches to t_max and γ.

    `models` gives a route or a tier its own, as in {"cheap": small, "capable": large}, and `tools`
    gives a route its own. `search_tools` are the ones that count as searches, and that `direct`
    does without; by default, those that are named like one and take free text. With
    `plain_questions`, an unclear message gets a question back with no LLM call.

    List it before ModelFallbackMiddleware, or its choice of model undoes the fallback, and after a
    dynamic prompt, which would replace the envelope.
    """

    state_schema = LagState

    def __init__(
        self,
        *,
        models: Mapping[str, BaseChatModel | str] | None = None,
        tools: Mapping[str, Tools] | None = None,
        search_tools: Tools | None = None,
        plain_questions: bool = False,
        router: Router | None = None,
    ) -> None:
        super().__init__()
        self._router = router_or_default(router)
        self._rules = AgentRules(self._router, models, tools, search_tools, plain_questions)
        for key, model in self._rules.models.items():
            self._rules.models[key] = init_chat_model(model) if isinstance(model, str) else model

    def before_agent(self, state: LagState, runtime: Any) -> dict[str, Any]:
        config = ensure_config()
        router, read = router_in(config, self._router), partial(read_input, state["messages"])
        decision, context = begin_turn(router, read, force_in(config), hints_in(config))
        annotate(decision)
        update: dict[str, Any] = {"lag_decision": stored(decision.to_dict())}
        if context or state.get("lag_context"):
            update["lag_context"] = context
        if state.get("lag_withheld"):  # it is the previous turn's
            update["lag_withheld"] = []
        return update

    async def abefore_agent(self, state: LagState, runtime: Any) -> dict[str, Any]:
        return await off_loop(partial(self.before_agent, state, runtime))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        if self._stands_aside:
            return handler(request)
        call = _ModelCall(request, partial(self._turn, request.state, request.tools))
        try:
            return call.flagged(call.own_response() or handler(call.steered))
        except ValueError as error:
            return call.flagged(handler(call.with_every_tool(error)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        if self._stands_aside:
            return await handler(request)
        call = _ModelCall(request, partial(self._turn, request.state, request.tools))
        try:
            return call.flagged(call.own_response() or await handler(call.steered))
        except ValueError as error:
            return call.flagged(await handler(call.with_every_tool(error)))

    # A tool that is hidden from the model would still run if the model called it.
    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._refuse(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return self._refuse(request) or await handler(request)

    @property
    def _stands_aside(self) -> bool:
        return stands_aside(self._router, force_in(ensure_config()))

    def _refuse(self, request: ToolCallRequest) -> ToolMessage | None:
        if self._stands_aside:
            return None
        call, tools = request.tool_call, request.runtime.tools
        turn = self._turn(request.state, tools)
        if (refusal := turn.refusal(_called(call, _by_name(tools)), call["id"] or "")) is None:
            return None
        return ToolMessage(
            refusal.text,
            tool_call_id=call["id"],
            name=call["name"],
            status="error",
            response_metadata={_REFUSED: refusal.cause},
        )

    def _turn(self, state: Any, tools: Iterable[Any], newest: Sequence[Any] = ()) -> AgentTurn:
        """`newest` are messages that the state does not yet hold."""
        state, config = fields_of(state), ensure_config()
        # A run that was checkpointed before we were added resumes with no decision.
        decision = Decision.model_validate(state.get("lag_decision") or _UNDECIDED)
        latest = takewhile(lambda m: not isinstance(m, HumanMessage), reversed(state["messages"]))
        messages, known = [*list(latest)[::-1], *newest], _by_name(tools)
        results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
        replies = [message for message in messages if isinstance(message, AIMessage)]
        waves = [
            [self._made(call, known, results) for call in reply.tool_calls] for reply in replies
        ]
        unseen = replies[0].response_metadata.get(_BEFORE, {}) if replies else {}
        router = router_in(config, self._router)
        return AgentTurn(router, self._rules, decision, hints_in(config), waves, unseen)

    def _made(
        self,
        call: Mapping[str, Any],
        known: Mapping[str, BaseTool],
        results: Mapping[str, ToolMessage],
    ) -> ToolCall:
        made = ToolCall(call["id"] or "", _called(call, known))
        if (result := results.get(made.id)) is None:
            return made
        passages = _passages(result) if self._rules.is_search(made.tool) else ()
        return made._replace(passages=passages, refused=_REFUSED in result.response_metadata)


class _ModelCall:
    """One call to the agent's model: what it is given, and what the state is told of that."""

    def __init__(self, request: ModelRequest[Any], read_turn: Callable[..., AgentTurn]) -> None:
        self._request, self._read_turn = request, read_turn
        self._state, self._turn = fields_of(request.state), read_turn()
        refusals = [_withheld(tool, self._turn) for tool in request.tools]
        self._withheld = [refusal for refusal in refusals if refusal]
        offered = [tool for tool, no in zip(request.tools, refusals, strict=True) if not no]
        if context := self._state.get("lag_context"):
            request = request.override(system_message=_followed_by(request.system_message, context))
        self.steered = request.override(model=self._turn.model(request.model), tools=offered)

    def own_response(self) -> ModelResponse[Any] | None:
        reply = self._turn.own_reply(
            lambda: read_input(self._state["messages"])[0],
            has_format=self._request.response_format is not None,
        )
        if reply is None:
            return None
        self._withheld = []  # the model is not called
        return ModelResponse([AIMessage(reply)])

    def with_every_tool(self, error: ValueError) -> ModelRequest[Any]:
        """A middleware that was given a tool's name raises if it is missing. Calls stay refused."""
        if not any(refusal.tool in str(error) for refusal in self._withheld):
            raise error
        self._withheld = []
        return self.steered.override(tools=self._request.tools)

    def flagged(self, response: ModelResponse[Any]) -> Any:
        """Calls are judged here, since a tool's result can't bring an update of its own."""
        turn = self._read_turn(response.result)
        earlier = [call for wave in turn.waves[-2:-1] for call in wave if call.refused]
        answered = {m.tool_call_id for m in response.result if isinstance(m, ToolMessage)}
        newest = [call for wave in turn.waves[-1:] for call in wave if call.id not in answered]
        judged = (turn.refusal(call.tool, call.id) for call in (*earlier, *newest))
        response = _with_counts(response, self._turn)
        if not (refusals := [*self._withheld, *filter(None, judged)]) and not turn.has_given_up:
            return response
        decision = turn.flagged(refusals)
        known = self._state.get("lag_withheld") or []
        new = [each for refusal in refusals if (each := stored(refusal._asdict())) not in known]
        update = {"lag_decision": stored(decision.to_dict()), "lag_withheld": [*known, *new]}
        return ExtendedModelResponse(response, Command(update=update))


def _by_name(tools: Iterable[Any]) -> dict[str, BaseTool]:
    return {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}


def _described(tool: BaseTool) -> Tool:
    marks = tool.metadata or {}
    return Tool(tool.name, list(tool.args), _FINDS_TOOLS in marks, IS_A_SEARCH in marks)


def _called(call: Mapping[str, Any], known: Mapping[str, BaseTool]) -> Tool:
    """A middleware may run a tool that the agent was not made with."""
    name = call["name"]
    return _described(known[name]) if name in known else Tool(name, list(call["args"]))


def _withheld(tool: BaseTool | dict[str, Any], turn: AgentTurn) -> Refusal | None:
    if isinstance(tool, BaseTool):
        return turn.refusal(_described(tool))
    # A provider's own, which runs on their side. Each provider names it in its own way.
    names = [name for name in (tool.get("name"), tool.get("type"), *tool) if name]
    return None if turn.permits(*names) else Refusal(names[0], "route")


def _passages(result: ToolMessage) -> list[str]:
    if result.status == "error":
        return []
    if isinstance(result.artifact, list) and all(isinstance(d, Document) for d in result.artifact):
        return [document.page_content for document in result.artifact]
    return passages_in(result.text)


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
