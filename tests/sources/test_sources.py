"""Choosing a source, in the Router and in the Pipeline."""

import asyncio
import copy
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from for_sources import (
    HANDBOOK,
    MANUAL,
    MUSEUMS,
    MUSEUMS_PLAN,
    OFF_TOPIC,
    ON_BOILER,
    ON_BOTH,
    ON_LEAVE,
    SOURCES,
    ChainEmbeddings,
    IndexEmbedding,
    Topics,
)
from lag_router import Config, Decision, LagRouterError, Passage, Pipeline, Router, Source
from lag_router._routing.router import engine_of, with_engine
from scripted import CHAIN, CLARIFY, DIRECT, Script, Search, always_new, turns
from signals import scored


def router_of(embedder=None, selector=None, **settings):
    config = Config(sources=settings)
    return Router(config, sources=SOURCES, embedder=embedder or Topics(), selector=selector)


def placed(router, message, history=None):
    return router.route(message, history, force="retrieve")


def failing(*_):
    raise ConnectionError("down")


@pytest.mark.parametrize("embedder", [Topics(), None], ids=["embedder", "bm25"])
def test_a_decision_that_searches_names_its_source(embedder):
    router = Router(sources=SOURCES, embedder=embedder)
    decisions = router.route_batch([ON_LEAVE, ON_BOILER, DIRECT, CLARIFY])
    assert [decision.source for decision in decisions] == ["handbook", "manual", None, None]
    assert (decisions[1].sources, decisions[1].flags) == (("manual",), ())
    assert "look in manual" in decisions[1].reason


def test_with_no_sources_nothing_changes(router):
    decision = Router(embedder=failing).route(ON_BOILER)
    assert (decision, decision.source) == (router.route(ON_BOILER), None)
    assert decision.to_dict().keys().isdisjoint({"source", "sources", "search_in"})


def test_a_router_with_no_sources_imports_nothing_for_them():
    code = "import sys, lag_router; lag_router.Router(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bm25s", "lag_router._sources.match"} & set(loaded)


def test_a_decision_with_sources_survives_json():
    decision = placed(router_of(), ON_BOTH)
    stored = json.loads(json.dumps(decision.to_dict()))
    assert (stored["source"], Decision.model_validate(stored)) == (decision.source, decision)


def test_sources_are_embedded_once_and_a_message_costs_one_call():
    router = router_of(embedder := Topics())
    with ThreadPoolExecutor(8) as pool:
        assert {d.source for d in pool.map(router.route, [ON_BOILER] * 16)} == {"manual"}
    assert embedder.texts.count(MANUAL.examples[0]) == 1
    embedder.calls.clear()
    router.route(DIRECT)
    router.route_batch([ON_LEAVE, DIRECT, ON_BOILER])
    assert embedder.calls == [[ON_LEAVE, ON_BOILER]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))])
@pytest.mark.parametrize("embedder", [Topics(), None], ids=["embedder", "bm25"])
def test_a_router_with_sources_can_be_copied(clone, embedder):
    router = Router(sources=SOURCES, embedder=embedder).load()
    assert clone(router).route(ON_BOILER) == router.route(ON_BOILER)


async def test_the_embedder_and_the_selector_may_be_async():
    async def embed(texts):
        return Topics()(texts)

    async def select(question, sources):
        return "manual"

    decision = await router_of(embed, select).aroute(ON_BOTH, force="retrieve")
    assert (decision.sources, decision.flags) == (("manual",), ("close_sources", "deferred"))


def test_two_close_sources_are_both_searched():
    decision = placed(router_of(), ON_BOTH)
    assert (set(decision.sources), decision.flags) == ({"handbook", "manual"}, ("close_sources",))


def test_a_message_of_several_parts_keeps_its_sources_and_asks_no_selector():
    message = "Compare the weather, the payroll and the warranty"
    decision = router_of(selector=failing).route(message, force="decompose")
    assert set(decision.sources) == {"handbook", "manual", "web"}
    assert "selector_failed" not in decision.flags


def test_a_load_that_fails_midway_goes_on_from_there():
    def flaky(texts):
        calls.append(texts)
        return failing() if len(calls) == 2 else Topics()(texts)

    calls, others = [], [Source(f"s{n}", f"Topic {n}") for n in range(100)]
    router = Router(sources=[*others, MANUAL], embedder=flaky)
    assert [router.route(ON_BOILER).flags for _ in range(2)] == [("embedder_failed",), ()]
    assert sum("Topic 0" in texts for texts in calls) == 1
    assert router.route(ON_BOILER).source == "manual"


def test_the_selector_is_asked_only_when_sources_are_close():
    asked = []
    router = router_of(selector=lambda *arguments: asked.append(arguments) or "manual")
    assert (placed(router, ON_LEAVE).source, asked) == ("handbook", [])
    assert placed(router, ON_BOTH).sources == ("manual",)
    assert (asked[0][0], set(asked[0][1])) == (ON_BOTH, {HANDBOOK, MANUAL})


@pytest.mark.parametrize("selector", [failing, lambda *_: "absent", lambda *_: None, lambda *_: []])
def test_a_selector_that_fails_leaves_both(selector):
    decision = placed(router_of(selector=selector), ON_BOTH)
    assert (len(decision.sources), decision.flags[-1]) == (2, "selector_failed")


@pytest.mark.parametrize(
    ("setting", "route", "searched"),
    [
        ("retrieve", "retrieve", 2),
        ("web", "retrieve", 1),
        ("refuse", "retrieve", 0),
        ("direct", "direct", 0),
    ],
)
def test_an_off_topic_message_goes_where_the_config_says(setting, route, searched):
    router = router_of(off_topic=setting)
    decision = router.route(OFF_TOPIC)
    assert (decision.route, len(decision.sources)) == (route, searched)
    assert "off_topic" in decision.flags
    assert setting != "web" or decision.source == "web"
    assert router.route(ON_BOILER).flags == ()


def test_a_forced_search_is_not_made_direct():
    assert placed(router_of(off_topic="direct"), OFF_TOPIC).route == "retrieve"


def test_keywords_never_call_a_message_off_topic():
    assert Router(sources=SOURCES).route(OFF_TOPIC).flags == ("no_keywords", "close_sources")


def test_a_follow_up_is_judged_with_its_history():
    history = turns("What does the warranty cover?", "Parts and labour.")
    assert "off_topic" in placed(router_of(), "How long is it?").flags
    decision = router_of().route("How long is it?", history)
    assert (decision.sources, decision.flags) == (("manual",), ("follow_up",))
    assert placed(router_of(), "And what about payroll?", history).source == "handbook"


def test_only_allowed_sources_are_named_even_by_the_selector_or_off_topic():
    router = router_of(selector=lambda *_: "web", off_topic="web")
    inside = with_engine(router, engine_of(router).choosing_among(["handbook", "manual"]))
    for message in (ON_BOTH, OFF_TOPIC, "What is the weather?"):
        assert set(placed(inside, message).sources) == {"handbook", "manual"}
    assert placed(with_engine(router, engine_of(router).choosing_among([])), ON_LEAVE).sources == ()


@pytest.mark.parametrize(
    "fault",
    [
        failing,
        lambda texts: None,
        lambda texts: [],
        lambda texts: ["text"] * len(texts),
        lambda texts: [[float("nan")] * 8] * len(texts),
        lambda texts: [[1.0] * 3] * len(texts),
    ],
)
def test_an_embedder_that_fails_gives_a_flagged_choice_and_is_tried_again(fault, caplog):
    current = [Topics()]
    router = router_of(lambda texts: current[-1](texts), off_topic="refuse").load()
    current.append(fault)
    decision = router.route(ON_BOILER)
    assert (decision.source, decision.flags) == ("manual", ("embedder_failed",))
    assert "The embedder failed" in caplog.text
    assert "boiler" not in caplog.text
    current.pop()
    assert router.route(ON_BOILER).flags == ()


def test_an_embedder_that_hangs_gives_a_flagged_choice():
    released = threading.Event()
    router = router_of(lambda texts: released.wait(30) and Topics()(texts))
    router = with_engine(router, engine_of(router).with_settings(providers={"timeout": 0.05}))
    decision = router.route(ON_BOILER)
    released.set()
    assert (decision.source, decision.flags) == ("manual", ("embedder_timeout",))
    assert (
        with_engine(router, engine_of(router).with_settings(providers={"timeout": 30}))
        .route(ON_BOILER)
        .flags
        == ()
    )


def test_without_bm25_a_failed_embedder_still_gives_a_choice(monkeypatch):
    monkeypatch.setitem(sys.modules, "bm25s", None)
    assert router_of(failing).route(ON_BOILER).sources == ("handbook", "manual")
    with pytest.raises(LagRouterError, match=r"lag-router\[bm25\]"):
        Router(sources=SOURCES)


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: Router(sources=[MANUAL, Source("manual", "Another")]), "2 sources are named"),
        (lambda: Source("manual", " "), "'manual' has no description"),
        (lambda: Source("", "Text"), "name"),
        (lambda: Source("manual", "Text", "One question?"), "should be a list"),
        (lambda: Source("manual", "Text", [None]), "Each example"),
        (lambda: Router(sources=["manual"]), "list of Source"),
        (lambda: Router(sources=[Source("big", "Text", ["Why?"] * 100_000)]), "over 100,000"),
        (lambda: Router(sources=SOURCES, embedder="minilm"), "embedder= takes"),
        (lambda: Router(sources=SOURCES, selector="llm"), "selector= takes"),
        (lambda: router_of(off_topic="wbe"), "sources.off_topic"),
        (lambda: Pipeline(retriever={"manual": Search()}), "no source named 'manual'"),
        (lambda: Pipeline(retriever={MANUAL: "search"}), "takes a function"),
        (lambda: Pipeline(retriever={}), "at least one"),
    ],
)
def test_a_callers_mistake_says_how_to_mend_it(mistake, says):
    with pytest.raises(LagRouterError, match=says):
        mistake()


def searches():
    return {s.name: Search(lambda _, name=s.name: [f"From the {name}."]) for s in SOURCES}


def test_a_pipeline_searches_only_the_chosen_source():
    retrievers, llm = searches(), Script()
    answer = Pipeline(llm, retrievers, router=router_of()).ask(ON_BOILER)
    assert [name for name, search in retrievers.items() if search.questions] == ["manual"]
    assert (answer.to_dict()["sources"][0]["source"], llm.purposes) == ("manual", ["answer"])


def test_two_sources_may_use_the_same_ids():
    retrievers = {s: lambda _, s=s: [Passage(s.description, id=1)] for s in (HANDBOOK, MANUAL)}
    answer = Pipeline(retriever=retrievers, embedder=Topics()).gather(ON_BOTH, force="retrieve")
    assert {passage.source for passage in answer.sources} == {"handbook", "manual"}


def test_one_source_that_fails_leaves_the_other():
    pipeline = Pipeline(retriever=searches() | {"manual": failing}, router=router_of())
    answer = pipeline.gather(ON_BOTH, force="retrieve")
    assert ([p.source for p in answer.sources], answer.flags[-1]) == (["handbook"], "search_failed")
    with pytest.raises(ConnectionError):
        pipeline.gather(ON_BOILER)


@pytest.mark.parametrize("retriever", [searches(), Search()], ids=["several", "one"])
def test_a_refusal_costs_no_search_and_no_llm_call(retriever):
    llm, router = Script(), router_of(off_topic="refuse")
    answer = Pipeline(llm, retriever, router=router, prompts={"no_evidence": "No."}).ask(OFF_TOPIC)
    assert (answer.text, answer.sources, llm.calls) == ("No.", (), [])


@pytest.mark.parametrize("is_async", [False, True])
async def test_each_step_picks_its_own_source(is_async):
    retrievers = {
        Source("sql", "A table of each city's population"): lambda _: ["Tokyo"],
        Source("berlin", "About Berlin"): lambda _: ["The Pergamon"],
        Source("tokyo", "About Tokyo"): lambda _: ["The Nezu"],
    }
    pipeline = Pipeline(
        Script(plan=MUSEUMS_PLAN),
        retrievers,
        reader=lambda question, passages: passages[0].text,
        embedder=Topics(),
    )
    asked = (MUSEUMS, None, "decompose")
    answer = await pipeline.aask(*asked) if is_async else pipeline.ask(*asked)
    steps = [(step.sources, step.answer) for step in answer.steps]
    assert steps == [(("sql",), "Tokyo"), (("tokyo",), "The Nezu")]


@pytest.mark.parametrize("action", ["direct", "refuse"])
@pytest.mark.parametrize("hints", [{"in_view": True}, {"pinned": "The deck."}])
def test_a_message_about_the_document_in_view_is_not_off_topic(action, hints):
    router = scored(
        ambiguity=lambda text: 0.9 if "deck" in text else 0,
        parts={"sources": [MANUAL], "embedder": Topics()},
        sources={"off_topic": action},
    )
    decision = router.route("Summarise the deck", hints=hints)
    assert (decision.route, decision.sources, decision.flags) == ("retrieve", ("manual",), ())
    assert "off_topic" in router.route(OFF_TOPIC, hints=hints).flags


@pytest.mark.parametrize("state", ["off", "shadow"])
def test_nothing_is_refused_until_the_rollout_is_on(state, tmp_path):
    asked = []
    router = Router(
        Config(sources={"off_topic": "refuse"}, rollout={"state": state, "file": tmp_path / "f"}),
        sources=SOURCES,
        embedder=Topics(),
        selector=lambda question, sources: asked.append(question) or sources[0],
        old_router=lambda message, history: "retrieve",
    )
    for decision in router.route_batch([OFF_TOPIC, ON_BOTH]):
        assert (len(decision.sources), decision.flags) == (1, (state, "close_sources", "deferred"))
    assert asked == [OFF_TOPIC, ON_BOTH]


def test_a_selector_that_hangs_leaves_both():
    released = threading.Event()
    router = Router(
        Config(providers={"timeout": 0.05}), sources=SOURCES, selector=lambda *_: released.wait(30)
    )
    decision = placed(router, OFF_TOPIC)
    released.set()
    assert (len(decision.sources), decision.flags[-1]) == (2, "selector_failed")


def test_a_vector_of_the_wrong_length_is_not_cached():
    current = [Topics()]
    router = Router(Config(cache={"size": 9}), sources=SOURCES, embedder=lambda t: current[-1](t))
    router.load()
    current.append(lambda texts: [[1.0] * 3] * len(texts))
    assert placed(router, ON_BOILER).flags == ("embedder_failed",)
    current.pop()
    assert placed(router, ON_BOILER).flags == ()


def test_a_mode_s_misspelt_source_is_refused():
    with pytest.raises(LagRouterError, match="not 'wbe'"):
        Router(Config(modes={"think": {"sources": {"off_topic": "wbe"}}}), sources=SOURCES)


@pytest.mark.parametrize("embedder", [ChainEmbeddings(), IndexEmbedding()])
def test_a_pipeline_takes_either_frameworks_embedder(embedder):
    pipeline = Pipeline(Script(plan=CHAIN), always_new(), embedder=embedder)
    answer = pipeline.gather(MUSEUMS, force="decompose")
    assert (answer.halt, answer.flags) == ("done", ())


async def test_async_code_awaits_async_parts_on_its_own_loop():
    """A client that the application already uses is bound to that loop."""

    def noting(name, function):
        async def part(*given):
            loops.add((name, asyncio.get_running_loop()))
            return function(*given)

        return part

    parts = {
        "sources": SOURCES,
        "embedder": noting("embedder", Topics()),
        "selector": noting("selector", lambda *_: "manual"),
        "arbiter": noting("arbiter", lambda _: "retrieve"),
    }
    router = scored(depth=noting("depth", lambda _: 1.6), parts=parts)
    names = ("embedder", "selector", "arbiter", "depth")
    for call in (router.aroute, Pipeline(retriever=searches(), router=router).agather):
        loops = set()
        await call(ON_BOTH)
        assert loops == {(name, asyncio.get_running_loop()) for name in names}
