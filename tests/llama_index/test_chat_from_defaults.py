"""LagChatEngine replaces CondensePlusContextChatEngine by a change of name."""

import inspect

import pytest
from llama_index.core import Settings
from llama_index.core.chat_engine import CondensePlusContextChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory

from for_llama_index import Index, Model
from llama_index_lag_router import LagChatEngine
from scripted import DIRECT, FINAL, RETRIEVE, always_new, router_with, turns

GOLD = [ChatMessage(**t) for t in turns("What does the Gold plan cover?", "Dental care.")]
FOLLOW_UP = "How much does it cost?"


def test_it_takes_that_engines_arguments_in_their_order():
    theirs, ours = (
        [name for name in inspect.signature(kind.from_defaults).parameters if name != "kwargs"]
        for kind in (CondensePlusContextChatEngine, LagChatEngine)
    )
    assert ours[: len(theirs)] == theirs


async def test_a_follow_up_costs_one_call_and_is_searched_with_its_subject():
    llm, index = Model(), Index(always_new())
    response = await LagChatEngine.from_defaults(index, llm, GOLD).achat(FOLLOW_UP)
    (query,), (source,) = index.search.questions, response.sources
    assert (str(response), llm.script.purposes, len(GOLD)) == (FINAL, ["answer"], 2)
    assert ("Gold" in query, "cost" in query) == (True, True)
    assert (source.raw_input, source.raw_output) == ({"message": query}, response.source_nodes)


@pytest.mark.parametrize(("skip", "calls"), [(False, 2), (True, 1)])
def test_the_config_can_ask_for_a_rewrite(skip, calls):
    llm, router = Model(), router_with(reasoning={"rewrite": True})
    parts = {"chat_history": GOLD, "skip_condense": skip, "router": router}
    LagChatEngine.from_defaults(Index(always_new()), llm, **parts).chat(FOLLOW_UP)
    assert len(llm.script.calls) == calls


@pytest.mark.parametrize("message", [DIRECT, RETRIEVE])
def test_the_system_prompt_outlives_a_reset_and_stays_out_of_the_memory(message):
    llm, memory = Model(), Memory.from_defaults()
    engine = LagChatEngine.from_defaults(Index(), llm, memory=memory, system_prompt="Be {brief}.")
    engine.reset()
    list(engine.stream_chat(message).response_gen)
    assert "Be {brief}." in llm.script.calls[-1][1][0]["content"]
    assert [each.content for each in memory.get_all()] == [message, FINAL]


def test_it_joins_the_memorys_system_message_in_one_turn():
    llm, history = Model(), [ChatMessage(role="system", content="Reply in Dutch."), *GOLD]
    LagChatEngine.from_defaults(Index(), llm, history, system_prompt="Be kind.").chat(RETRIEVE)
    system, *others = llm.script.calls[-1][1]
    assert system["content"].endswith("Be kind.\n\nReply in Dutch.")
    assert [turn["role"] for turn in others] == ["user", "assistant", "user"]


def test_a_context_prompt_is_the_instruction_and_the_llm_comes_from_the_settings(monkeypatch):
    monkeypatch.setattr(Settings, "_llm", llm := Model())
    LagChatEngine.from_defaults(Index(), context_prompt="Rhyme. {context_str}").chat(RETRIEVE)
    assert llm.script.last_prompt.startswith("Rhyme. (The passages come")
    assert "9 bar" in llm.script.last_prompt


def test_a_prompt_that_has_no_use_is_not_dropped_in_silence():
    with pytest.warns(UserWarning, match="condense_prompt"):
        LagChatEngine.from_defaults(Index(), Model(), condense_prompt="{question}")
