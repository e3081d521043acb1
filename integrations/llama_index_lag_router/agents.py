"""LagAgent: a FunctionAgent whose turn is steered by one decision."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any
from zlib import crc32

from llama_index.core.agent.workflow import (
    AgentOutput,
    AgentStream,
    FunctionAgent,
    ToolCallResult,
)
from llama_index.core.agent.workflow import ToolCall as ToolCallEvent
from llama_index.core.llms import LLM, ChatMessage, TextBlock
from llama_index.core.memory import BaseMemory
from llama_index.core.schema import NodeWithScore
from llama_index.core.tools import (
    AsyncBaseTool,
    BaseTool,
    QueryEngineTool,
    RetrieverTool,
    ToolOutput,
    ToolSelection,
)
from pydantic import PrivateAttr

from lag_router import Router
from lag_router._kit import (
    MAX_TURNS,
    AgentRules,
    AgentTurn,
    Content,
    History,
    InputError,
    Refusal,
    Tool,
    ToolCall,
    begin_turn,
    check_keys,
    for_each,
    llama_index_parts,
    model_for,
    off_loop,
    passages_in,
    router_or_default,
    stands_aside,
)
from llama_index_lag_router._inputs import history_in
from llama_index_lag_router._services import Models
from llama_index_lag_router._turn_record import TurnRecord

__all__ = ["LagAgent"]

_HAND_OFF = "handoff"  # the name that LlamaIndex reserves for an AgentWorkflow's own tool

Tools = Collection[Any]


class LagAgent(FunctionAgent):
    """Gives each turn its model and tools, and holds the agent's searches to t_max and γ.

    It takes FunctionAgent's arguments. `llm` may be a dict with a model for each tier, as in
    {"cheap": small, "capable": large}. `models` and `tools_for` give a route its own.
    `search_tools` are the ones that count as searches, and that `direct` does without; by default,
    retriever and query-engine tools, and those that are named like a search and take free text.
    With `plain_questions`, an unclear message gets a question back with no LLM call.

    Its output and its Context's store hold `lag_decision` and `lag_withheld`. The application may
    put `lag_hints` and `lag_force` in that store.
    """

    _router: Router = PrivateAttr()
    _rules: AgentRules = PrivateAttr()
    _by_tier: Mapping[str, LLM] | None = PrivateAttr()
    _settings: int = PrivateAttr()

    def __init__(
        self,
        *arguments: Any,
        llm: Models | None = None,
        router: Router | None = None,
        models: Mapping[str, LLM] | None = None,
        tools_for: Mapping[str, Tools] | None = None,
        search_tools: Tools | None = None,
        plain_questions: bool = False,
        **options: Any,
    ) -> None:
        router = router_or_default(router)
        check_keys("llm", llm, router.config)
        rules = AgentRules(router, models, tools_for, search_tools, plain_questions, "tools_for")
        by_tier = llm if isinstance(llm, Mapping) else None
        for_each({**rules.models, **(by_tier or {})}, _check_model)
        if llm is not None:
            options["llm"] = model_for(llm, "standard", router.config)  # type: ignore[arg-type]
        super().__init__(*arguments, **options)
        self._router, self._rules, self._by_tier = router, rules, by_tier
        self._settings = crc32(router.config.model_dump_json().encode())

    # An AgentWorkflow runs its own steps, and calls only these three methods of an agent.
    async def take_step(
        self,
        ctx: Any,
        llm_input: list[ChatMessage],
        tools: Sequence[AsyncBaseTool],
        memory: BaseMemory,
    ) -> AgentOutput:
        record = await self._record(ctx, memory)
        if stands_aside(self._router, await ctx.store.get("lag_force", default=None)):
            output = await super().take_step(ctx, llm_input, tools, memory)
        else:
            output = await self._steer(ctx, record, llm_input, tools, memory)
            await record.save(ctx.store)
        return _reporting(output, record)

    async def handle_tool_call_results(
        self, ctx: Any, results: list[ToolCallResult], memory: BaseMemory
    ) -> None:
        record = await TurnRecord.load(ctx.store)
        made = [call.tool for wave in record.waves[-1:] for call in wave]
        searches = {tool.name for tool in made if self._rules.is_search(tool)}
        for result in results:
            if result.tool_name in searches:
                record.note_found(result.tool_name, _passages(result.tool_output))
        await record.save(ctx.store)
        await super().handle_tool_call_results(ctx, results, memory)

    async def finalize(self, ctx: Any, output: AgentOutput, memory: BaseMemory) -> AgentOutput:
        finished = await super().finalize(ctx, output, memory)
        return _reporting(finished, await TurnRecord.load(ctx.store))

    async def _record(self, ctx: Any, memory: BaseMemory) -> TurnRecord:
        """A turn may have begun with another agent, so its first step need not be ours."""
        record, messages = await TurnRecord.load(ctx.store), await memory.aget_all()
        text = await ctx.store.get("user_msg_str", default="")
        number = sum(message.role == "user" for message in messages)
        has_begun = await ctx.store.get("num_iterations", default=0) > 0
        if not has_begun or (record.message, record.number) != (text, number):
            record = TurnRecord(text, number)
        if record.settings != self._settings:
            force = await ctx.store.get("lag_force", default=None)
            hints = await ctx.store.get("lag_hints", default=None)
            begin = partial(begin_turn, self._router, lambda: _read(text, messages), force, hints)
            record.decision, record.context = await off_loop(begin)
            record.settings = self._settings
            await record.save(ctx.store)
        return record

    async def _steer(
        self,
        ctx: Any,
        record: TurnRecord,
        llm_input: list[ChatMessage],
        tools: Sequence[AsyncBaseTool],
        memory: BaseMemory,
    ) -> AgentOutput:
        """The next reply, with those of its calls that may run."""
        hints = await ctx.store.get("lag_hints", default=None)
        turn = AgentTurn(self._router, self._rules, record.decision, hints, record.waves[:], {})
        own_reply = partial(
            turn.own_reply, lambda: record.message, has_format=bool(self.output_cls)
        )
        if (own := await off_loop(own_reply)) is not None:
            record.note(turn)
            return await self._say(ctx, own)

        known = {tool.metadata.get_name(): _described(tool) for tool in tools}
        withheld = {name: cause for name, tool in known.items() if (cause := turn.refusal(tool))}
        offered = [tool for tool in tools if tool.metadata.name not in withheld]
        agent = self._with(turn.model(self._by_tier or self.llm), withheld, offered)
        prompt = _with_context(llm_input, record.context)
        output = await FunctionAgent.take_step(agent, ctx, prompt, offered, memory)
        record.note(turn, *withheld.values())

        calls = output.tool_calls
        refusals = record.judge(turn, [ToolCall(c.tool_id, _called(c, known)) for c in calls])
        refused = [_refuse(ctx, calls[at], refusal) for at, refusal in refusals.items()]
        await super().handle_tool_call_results(ctx, refused, memory)
        output.tool_calls = [call for at, call in enumerate(calls) if at not in refusals]
        if refused and not output.tool_calls:  # the workflow would take that for the answer
            return await self._steer(ctx, record, llm_input, tools, memory)
        return output

    def _with(
        self, llm: LLM, withheld: Collection[str], offered: Sequence[BaseTool]
    ) -> FunctionAgent:
        """A copy, since runs share this agent. A provider refuses to force a tool that it lacks."""
        choice = self.initial_tool_choice
        can_force = offered and choice not in withheld
        return self.model_copy(
            update={"llm": llm, "initial_tool_choice": choice if can_force else None}
        )

    async def _say(self, ctx: Any, text: str) -> AgentOutput:
        message = ChatMessage(role="assistant", content=text)
        scratchpad = await ctx.store.get(self.scratchpad_key, default=[])
        await ctx.store.set(self.scratchpad_key, [*scratchpad, message])
        if self.streaming:
            said = AgentStream(delta=text, response=text, current_agent_name=self.name)
            ctx.write_event_to_stream(said)
        return AgentOutput(response=message, current_agent_name=self.name)


def _check_model(model: object) -> None:
    if not isinstance(model, LLM):
        raise InputError(f"llm= and models= take LlamaIndex LLMs, not {type(model).__name__}.")


def _read(text: str, messages: Sequence[ChatMessage]) -> tuple[Content, History]:
    """The text comes apart, since the workflow may have written its state into the message."""
    at = max(at for at, message in enumerate(messages) if message.role == "user")
    attached = [block for block in messages[at].blocks if not isinstance(block, TextBlock)]
    content = llama_index_parts([TextBlock(text=text), *attached]) if attached else text
    return content, history_in(messages[:at][-MAX_TURNS:], messages[:at])


def _with_context(messages: list[ChatMessage], context: str) -> list[ChatMessage]:
    """Strict chat templates take only one system turn."""
    if not context:
        return messages
    if not (messages and messages[0].role == "system"):
        return [ChatMessage(role="system", content=context), *messages]
    blocks = [*messages[0].blocks, TextBlock(text=f"\n\n{context}")]
    return [messages[0].model_copy(update={"blocks": blocks}), *messages[1:]]


def _described(tool: BaseTool) -> Tool:
    name, arguments = tool.metadata.get_name(), tool.metadata.get_parameters_dict()
    return Tool(
        name,
        list(arguments.get("properties", ())),
        searches=isinstance(tool, RetrieverTool | QueryEngineTool),
        hands_off=name == _HAND_OFF,
    )


def _called(call: ToolSelection, known: Mapping[str, Tool]) -> Tool:
    """A tool retriever may yet find a tool that the model was not shown."""
    return known.get(call.tool_name) or Tool(call.tool_name, list(call.tool_kwargs))


def _refuse(ctx: Any, call: ToolSelection, refusal: Refusal) -> ToolCallResult:
    """It is streamed as the workflow streams a call to a tool that does not exist."""
    name, arguments = call.tool_name, call.tool_kwargs
    asked: dict[str, Any] = {"tool_name": name, "tool_kwargs": arguments, "tool_id": call.tool_id}
    output = ToolOutput(name, refusal.text, raw_input=arguments, is_error=True)
    result = ToolCallResult(**asked, tool_output=output, return_direct=False)
    ctx.write_event_to_stream(ToolCallEvent(**asked))
    ctx.write_event_to_stream(result)
    return result


def _passages(output: ToolOutput) -> list[str]:
    if output.is_error:
        return []
    nodes = getattr(output.raw_output, "source_nodes", None) or output.raw_output
    if isinstance(nodes, list) and all(isinstance(node, NodeWithScore) for node in nodes):
        return [node.get_content() for node in nodes]
    return passages_in(output.content)


def _reporting(output: AgentOutput, record: TurnRecord) -> AgentOutput:
    for key, value in record.reported().items():
        output[key] = value
    return output
