"""LagAgent, over LlamaIndex's real OpenAI client."""

import asyncio
import json

import pytest
from llama_index.core.agent.workflow import (
    AgentStream,
    AgentWorkflow,
    FunctionAgent,
    ToolCallResult,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.tools import QueryEngineTool, RetrieverTool
from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    JsonPickleSerializer,
)

from for_llama_index import Index, Model, agent_tools
from lag_router import Config, InputError, Router
from llama_index_lag_router.agents import LagAgent
from openai_server import MODEL, Call, insisting, replying
from scripted import (
    CLARIFY,
    DECOMPOSE,
    DIRECT,
    FINAL,
    RETRIEVE,
    Script,
    always_new,
    always_same,
    router_with,
)

BOTH, SMALL = ["search_docs", "create_task"], "gpt-4o-mini"
KEPT = ["turn", "decision", "withheld"]
SEARCH = [Call("search_docs", {"query": "it"})]


@pytest.fixture(params=["alone", "in a workflow"])
def build(request, server):
    def built(search=None, **options):
        agent = LagAgent(**{"llm": server.llama_index(), "tools": agent_tools(search), **options})
        return agent if request.param == "alone" else AgentWorkflow([agent])

    return built


def causes(output):
    return {each["cause"] for each in output.lag_withheld}


def restored(workflow, ctx):
    """With pydantic 2.14, LlamaIndex can't write its default memory as JSON, and so drops it."""
    saved = json.dumps(ctx.to_dict(JsonPickleSerializer()))
    return Context.from_dict(workflow, json.loads(saved), JsonPickleSerializer())


@pytest.mark.parametrize("streaming", [True, False])
async def test_small_talk_is_offered_no_search(build, server, streaming):
    output = await build(streaming=streaming, initial_tool_choice="search_docs").run(DIRECT)
    assert (str(output), server.offered) == (FINAL, [["create_task"]])
    assert "tool_withheld" in output.lag_decision["flags"]


async def test_a_tool_that_is_withheld_does_not_run_if_it_is_called(build, server):
    server.follow(replying([*SEARCH, Call("create_task", {"query": "it"})], SEARCH, "Done."))
    handler = build(search := always_new()).run(DIRECT)
    results = [e async for e in handler.stream_events() if isinstance(e, ToolCallResult)]
    assert [each.tool_output.is_error for each in results] == [True, False, True]
    assert (str(await handler), search.questions) == ("Done.", [])


@pytest.mark.parametrize("id", [None, "the same"])
@pytest.mark.parametrize(
    ("make_search", "at_once", "searches", "cause"),
    [(always_new, 1, 3, "t_max"), (always_new, 2, 3, "t_max"), (always_same, 1, 2, "saturated")],
)
async def test_searches_halt(build, server, make_search, at_once, searches, cause, id):
    server.follow(insisting(at_once=at_once, waves=4, id=id))
    agent = build(search := make_search(), router=router_with(halting={"t_max": 3}))
    output = await agent.run(DECOMPOSE)
    assert (str(output), len(search.questions), causes(output)) == ("Done.", searches, {cause})
    assert (server.offered[0], server.offered[-1]) == (BOTH, ["create_task"])


async def test_a_model_that_will_not_stop_has_its_turn_ended(build, server):
    server.follow(insisting())
    output = await build(always_same()).run(DECOMPOSE)
    assert ("gave_up" in output.lag_decision["flags"], len(server.requests)) == (True, 5)
    assert str(output).startswith("I could not finish")


@pytest.mark.parametrize("kind", [RetrieverTool, QueryEngineTool])
async def test_the_frameworks_own_look_ups_are_searches_by_any_name(server, kind):
    index = Index(search := always_same())
    held = index if kind is RetrieverTool else RetrieverQueryEngine.from_args(index, Model())
    server.follow(replying(*[[Call("manual", {"input": "it"})]] * 3, "Done."))
    agent = LagAgent(llm=server.llama_index(), tools=[kind.from_defaults(held, name="manual")])
    assert (causes(await agent.run(DECOMPOSE)), len(search.questions)) == ({"saturated"}, 2)


async def test_the_application_can_say_which_tools_search_and_which_a_route_has(server):
    tools = agent_tools()
    options = {"search_tools": [tools[1]], "tools_for": {"retrieve": ["create_task"]}}
    agent = LagAgent(llm=server.llama_index(), tools=tools, **options)
    await agent.run(DIRECT), await agent.run(RETRIEVE)
    assert server.offered == [["search_docs"], ["create_task"]]


async def test_each_tier_has_its_model_even_in_runs_side_by_side(build, server):
    agent = build(llm={"cheap": server.llama_index(SMALL), "capable": server.llama_index()})
    await asyncio.gather(agent.run(DIRECT), agent.run(DECOMPOSE))
    models = {each["messages"][-1]["content"]: each["model"] for each in server.requests}
    assert models == {DIRECT: SMALL, DECOMPOSE: MODEL}


async def test_a_routes_model_comes_first(build, server):
    await build(models={"decompose": server.llama_index(SMALL)}).run(DECOMPOSE)
    assert server.requests[0]["model"] == SMALL


async def test_on_an_unclear_message_the_model_keeps_its_one_system_turn_and_can_act(build, server):
    await build(system_prompt="Be kind.").run(CLARIFY)
    system, user = server.requests[0]["messages"]
    assert system["content"].startswith("Be kind.\n\nThe user's message may be unclear")
    assert (user["content"], server.offered) == (CLARIFY, [BOTH])


async def test_a_plain_question_is_streamed_and_remembered_and_costs_no_call(build, server):
    agent, memory = build(plain_questions=True), ChatMemoryBuffer.from_defaults()
    handler = agent.run(CLARIFY, memory=memory)
    said = [e.delta async for e in handler.stream_events() if isinstance(e, AgentStream)]
    assert (said, server.requests) == ([str(await handler)], [])
    output = await agent.run("the low brew pressure", memory=memory)
    assert "clarified" in output.lag_decision["flags"]
    assert server.requests[0]["messages"][1]["content"] == 'What do you mean by "it"?'


async def test_the_store_takes_hints_and_a_forced_route(build, server):
    ctx = Context(agent := build(router=router_with(rollout={"state": "off"})))
    await ctx.store.set("lag_hints", {"user": "Ada"})
    await ctx.store.set("lag_force", "direct")
    await agent.run(RETRIEVE, ctx=ctx)
    assert (await ctx.store.get("lag_decision"))["route"] == "direct"
    assert "The user is Ada." in server.requests[0]["messages"][0]["content"]


async def test_the_workflows_state_is_not_taken_for_the_message(server):
    workflow = AgentWorkflow([LagAgent(llm=server.llama_index())], {"boiler": "Atlas-7"})
    assert (await workflow.run(DIRECT)).lag_decision["query"] == DIRECT


async def test_a_message_may_come_as_the_end_of_the_history(build):
    output = await build().run(chat_history=[ChatMessage("/think"), ChatMessage(RETRIEVE)])
    assert (output.lag_decision["mode"], output.lag_decision["query"]) == ("think", RETRIEVE)


async def test_a_restored_context_keeps_the_history_and_starts_its_counts_again(build, server):
    def new():
        server.follow(insisting(waves=2))
        return build(search, router=router_with(halting={"t_max": 1}))

    search = always_new()
    await (first := new()).run("What does the Gold plan cover?", ctx=(ctx := Context(first)))
    output = await (second := new()).run("How much does it cost?", ctx=restored(second, ctx))
    assert (len(search.questions), "Gold" in output.lag_decision["query"]) == (2, True)


async def test_all_that_it_keeps_in_the_context_is_versioned_json(build, server):
    server.follow(insisting(waves=3))
    await (agent := build(always_same())).run(DECOMPOSE, ctx=(ctx := Context(agent)))
    turn, decision, withheld = [await ctx.store.get(f"lag_{key}") for key in KEPT]
    assert {each["version"] for each in json.loads(json.dumps([turn, decision, *withheld]))} == {1}


async def test_a_turn_that_is_saved_while_it_waits_for_a_person_keeps_its_counts(build, server):
    async def confirm(ctx: Context) -> str:
        """Ask the person."""
        return (await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent())).response

    def new():
        return build(tools=[*agent_tools(search), confirm], router=router)

    server.follow(replying(SEARCH, [Call("confirm", {})], SEARCH, "Done."))
    search, router = always_new(), router_with(halting={"t_max": 1})
    handler = new().run(DECOMPOSE)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            break
    ctx = restored(second := new(), handler.ctx)
    await handler.cancel_run()
    resumed = second.run(ctx=ctx)
    resumed.ctx.send_event(HumanResponseEvent(response="yes"))
    output = await resumed
    assert (str(output), len(search.questions), causes(output)) == ("Done.", 1, {"t_max"})


def team(server, search, front=LagAgent, **options):
    def member(kind, name):
        ours = options if kind is LagAgent else {}
        llm = server.llama_index()
        return kind(name=name, description=name, llm=llm, tools=agent_tools(search), **ours)

    return AgentWorkflow([member(front, "front"), member(LagAgent, "back")], root_agent="front")


def hand_to(name):
    return [Call("handoff", {"to_agent": name, "reason": "It is theirs."})]


async def test_a_turn_has_one_decision_and_one_limit_across_a_hand_off(server):
    server.follow(replying(SEARCH, hand_to("back"), SEARCH, SEARCH, "Done."))
    arbiter, config = Script(other="retrieve"), Config(halting={"t_max": 2}, grey={"decompose": 1})
    workflow = team(server, search := always_new(), router=Router(config, arbiter=arbiter))
    output = await workflow.run(RETRIEVE)
    assert (output.current_agent_name, len(search.questions), len(arbiter.calls)) == ("back", 2, 1)


async def test_a_hand_off_is_never_withheld(server):
    server.follow(replying(hand_to("back"), "Done."))
    output = await team(server, None, tools_for={"direct": []}).run(DIRECT)
    assert (output.current_agent_name, server.offered) == ("back", [["handoff"]] * 2)


async def test_a_turn_that_another_kind_of_agent_begins_is_still_a_new_one(server):
    server.follow(replying(*[hand_to("back"), SEARCH, hand_to("front"), "Done."] * 2))
    router = router_with(halting={"t_max": 1})
    ctx = Context(workflow := team(server, search := always_new(), FunctionAgent, router=router))
    await workflow.run(DECOMPOSE, ctx=ctx)
    await workflow.run(DECOMPOSE, ctx=restored(workflow, ctx))
    assert len(search.questions) == 2


async def test_the_deadline_bounds_its_routing(server):
    config = Config(halting={"deadline": 0.05}, providers={"timeout": 1e5})
    router = Router(config, depth=lambda _: asyncio.Event().wait())
    assert str(await LagAgent(llm=server.llama_index(), router=router).run(RETRIEVE)) == FINAL


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"llm": {"tiny": Model()}}, "llm= takes"),
        ({"models": {"direct": "gpt-4o"}}, "LlamaIndex LLMs"),
        ({"tools_for": {"chat": []}}, "tools_for= takes"),
        ({"search_tools": [7]}, "by its name"),
    ],
)
def test_a_mistake_raises_at_once(options, said):
    with pytest.raises(InputError, match=said):
        LagAgent(**{"llm": Model(), **options})
