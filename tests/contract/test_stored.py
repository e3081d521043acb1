"""What users stored in each version of each format still opens. Never rewrite tests/data/stored."""

import json
import sqlite3
import tomllib
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from applications import agent, assistant, insisting
from for_langchain import Chat
from for_routes import HANDOFF
from for_sources import HANDBOOK, MANUAL
from lag_router import Config, Decision, Router, tuning
from pages import leaves
from places import DATA
from scripted import CLARIFY, FINAL, Script, always_new, turns

STORED = DATA / "stored"

pytestmark = pytest.mark.filterwarnings("ignore:.*lag-router calibrate")


@pytest.mark.parametrize("name", ["every_key.toml", "calibrated.toml"])
def test_a_config_keeps_every_value(name):
    written = dict(leaves(tomllib.loads((STORED / name).read_text("utf-8"))))
    loaded = dict(leaves(Config.load(STORED / name).model_dump(mode="json", by_alias=True)))
    assert {key: loaded.get(key) for key in written} == written


def test_a_fitted_folder_keeps_its_rows_and_what_they_taught():
    router = Router(Config.load(STORED / "fitted"))
    assert len(list(tuning.read(STORED / "fitted"))) == 30
    assert router.route("What is the price of the Atlas-7 nozzle?").route == "decompose"
    assert router.route("How do I clean the Atlas-7 nozzle?").route == "retrieve"


def test_a_fitted_folder_keeps_a_house_rule_that_rows_with_history_taught():
    folder = STORED / "fitted_with_history"
    rows, router = list(tuning.read(folder)), Router(Config.load(folder))
    assert (len(rows), sum(bool(row.history) for row in rows)) == (33, 17)
    asked = ["What is the price of the Atlas-7 nozzle?", "How do I clean the Atlas-7 nozzle?"]
    for history in (None, turns("How heavy is the Atlas-7?", "The Atlas-7 weighs 31 kg.")):
        assert [router.route(text, history).route for text in asked] == ["decompose", "retrieve"]


def test_a_fitted_folder_keeps_the_sources_and_own_routes_that_it_was_taught():
    config = Config.load(STORED / "fitted_destinations")
    router = Router(config, routes=[HANDOFF], sources=[HANDBOOK, MANUAL])
    assert router.route("How long is the warranty in Bergen?").source == "handbook"
    assert router.route("Is there a product recall in Bergen?").route == "handoff"


def test_a_shadow_file_is_read_with_its_history():
    thanks, follow_up = tuning.read(STORED / "shadow.jsonl")
    assert (thanks.text, thanks.route) == ("thanks!", "retrieve")
    assert follow_up.history[0]["content"] == "What does the warranty cover?"


@pytest.fixture
def checkpoints():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript((STORED / "graph.sql").read_text("utf-8"))
        yield SqliteSaver(connection)


def test_a_checkpointed_decision_is_read_back(checkpoints):
    graph = assistant(Chat(), checkpoints, pauses=True)
    reply = graph.get_state({"configurable": {"thread_id": "answered"}}).values["messages"][-1]
    stored = reply.response_metadata["lag"]["decision"]
    assert stored["route"] == "decompose"
    assert stored.items() <= Decision.model_validate(stored).to_dict().items()


def test_a_paused_graph_resumes_with_the_question_that_it_asked(checkpoints):
    graph = assistant(Chat(script=Script(clarify="Another question?")), checkpoints, pauses=True)
    state = graph.invoke(Command(resume="brew pressure"), {"configurable": {"thread_id": "paused"}})
    texts = [message.text for message in state["messages"]]
    assert texts == [CLARIFY, "What should I fix?", "brew pressure", FINAL]


def test_an_agent_counts_the_searches_that_a_stored_reply_tells_of():
    search = always_new()
    messages = json.loads((STORED / "summarised_turn.json").read_text("utf-8"))
    agent(insisting(), search).invoke({"messages": messages})
    assert len(search.questions) == 1  # three before it, and its own, leave one of five
