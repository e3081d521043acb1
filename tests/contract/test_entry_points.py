"""One suite of routing and halting cases, through every entry point, sync and async."""

import asyncio

import pytest

from entry_points import Models, entries
from lag_router import Config, Router
from scripted import CHAIN, DECOMPOSE, MESSAGES, RETRIEVE, Script, Search, always_new, always_same

ANSWERING, AGENTS, DECIDING, SEARCHING = map(
    entries, ["ANSWERING", "AGENTS", "DECIDING", "SEARCHING"]
)


@pytest.fixture(params=["sync", "async", "sync, OpenAI's client", "async, OpenAI's client"])
def through(request, server):
    def run(entry, message, search, script=None, parts=None, **settings):
        router, script = Router(Config(**settings), **(parts or {})), script or Script(plan=CHAIN)
        models = Models(script, server.follow(script) if "client" in request.param else None)
        call, acall = entry(models, search, router)
        return call(message) if request.param.startswith("sync") else asyncio.run(acall(message))

    return run


@pytest.mark.parametrize("entry", [*ANSWERING, *DECIDING, *AGENTS])
@pytest.mark.parametrize(
    ("route", "message"), [*MESSAGES.items(), ("clarify", " "), ("retrieve", "锅炉的压力是多少")]
)
def test_all_agree_on_the_route(through, entry, route, message):
    assert through(entry, message, always_new())[0] == route


@pytest.mark.parametrize("entry", [*ANSWERING, *SEARCHING])
@pytest.mark.parametrize(
    ("make_search", "halting", "halt", "steps"),
    [
        (always_new, {}, "done", 4),
        (always_new, {"t_max": 1}, "t_max", 1),
        (always_same, {}, "saturated", 2),
        (always_same, {"gamma": 1}, "done", 4),
        (lambda: Search(lambda _: []), {}, "no_evidence", 1),
    ],
)
def test_all_agree_on_the_halt(through, entry, make_search, halting, halt, steps):
    search = make_search()
    reported = through(entry, DECOMPOSE, search, halting=halting)
    assert reported == (("decompose", halt) if entry in ANSWERING else (None, None))
    assert len(search.questions) == steps + 1


@pytest.mark.parametrize("entry", [*ANSWERING, *AGENTS])
def test_all_confirm_a_lone_command_without_an_llm(through, entry):
    script = Script()
    assert (through(entry, "/think", Search(), script)[0], script.calls) == ("direct", [])


@pytest.mark.parametrize("entry", [*ANSWERING, *DECIDING, *AGENTS])
def test_the_production_controls_reach_them_all(through, entry, tmp_path):
    def route(**controls):
        return through(entry, RETRIEVE, always_new(), **controls)[0]

    arbiter, shadow = Script(other="direct"), {"state": "shadow", "file": tmp_path / "shadow.jsonl"}
    guarded = {"arbiter": arbiter, "redact": lambda text: text.replace("boiler", "[part]")}
    assert route(rules={"boiler": {"phrases": ["boiler"], "route": "direct"}}) == "direct"
    assert route(rollout={"state": "off", "route": "direct"}) == "direct"
    assert route(rollout=shadow, parts={"old_router": lambda *_: "direct"}) == "direct"
    assert route(grey={"decompose": 1}, parts=guarded) == "direct"
    assert (len(arbiter.calls), "brew [part]" in arbiter.last_prompt) == (1, True)
    assert len(shadow["file"].read_text().splitlines()) == 1
