import asyncio
import copy
import json
import logging
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from lag_router import ROUTES, Complexity, Config, Decision, LagRouterError, Router
from lag_router._scoring.model import Model
from places import DATA
from scripted import CLARIFY, DECOMPOSE, MESSAGES, RETRIEVE, router_with, turns

CASES = [json.loads(line) for line in (DATA / "cases.jsonl").read_text("utf-8").splitlines()]
WARRANTY = turns("What does the warranty cover?", "It covers the boilers and the pump.")
OFFER = turns("The group head leaks.", "The bolts may be loose. Shall I look up the torque values?")


@pytest.mark.parametrize("case", [c for c in CASES if c["route"]], ids=lambda case: case["text"])
def test_reported_faults_of_other_routers_are_not_ours(router, case):
    decision = router.route(case["text"], case.get("history"))
    assert decision.route == case["route"]
    assert (decision.complexity == Complexity()) == case.get("small_talk", False)


@pytest.mark.parametrize("text", ["Create a task for Friday", "hi, reset my password", "which"])
def test_only_whole_small_talk_skips_the_model(router, text):
    assert router.route(text).complexity.total > 0


@pytest.mark.parametrize("text", ["", "   ", "\n\t" * 10_000, "\u00a0", "\0", "\u200b\ufeff"])
def test_a_blank_message_is_clarified(router, text):
    assert router.route(text).route == "clarify"


@pytest.mark.parametrize(
    "text", ["😀🎉", "a\0b", "\ud800", "hi " * 200, "a" * 20_000, "[SEP]", "?"]
)
def test_odd_text_gets_a_real_decision(router, text):
    assert "scorer_failed" not in router.route(text).flags


def test_a_long_paste_keeps_its_last_line(router):
    log = "2031-04-02 09:14:55 ERROR ingest-4 upstream closed the stream\n" * 3300
    decision = router.route(log + "What does our runbook say about this error?")
    assert (decision.route, decision.flags) == ("retrieve", ("truncated",))


@pytest.mark.parametrize(
    "text",
    [
        "锅炉的压力是多少",
        "保証期間はどのくらいですか",
        "หม้อต้มมีแรงดันเท่าไร",
        "Какое давление в бойлере?",
        "¿Cada cuánto hay que descalcificar la máquina?",
        "Wie lange gilt die Garantie für die Pumpe?",
    ],
)
def test_the_fast_preset_searches_and_flags_any_language_but_english(text):
    decision = Router(Config.preset("fast")).route(text)
    assert (decision.route, decision.flags) == ("retrieve", ("unknown_language",))


def test_an_image_gives_this_its_referent(router):
    text = {"type": "text", "text": "Can you fix this?"}
    assert router.route([text]).route == "clarify"
    assert router.route([text, {"type": "image_url", "image_url": {"url": "x"}}]).route != "clarify"


def test_for_a_model_that_reads_no_history_a_referent_zeroes_ambiguity():
    decision = Router(Config.preset("fast")).route("How long is it?", WARRANTY)
    assert (decision.complexity.ambiguity, decision.flags) == (0, ("follow_up",))


@pytest.mark.parametrize(
    "history",
    [
        [{"role": "system", "content": "You answer questions on the Atlas-7."}],
        turns("good morning", "Good morning! I'm the Atlas assistant. Ask me anything."),
        turns("hi", "Hello! Is there something I can help you with?"),
        [{"role": "assistant", "content": "Welcome! What can I do for you today?"}],
    ],
)
def test_manners_give_no_referent(router, history):
    assert router.route(CLARIFY, history).route == "clarify"


@pytest.mark.parametrize("reply", ["yes", "Sure, thanks!", "ok", "go ahead", "that'd be great"])
def test_yes_to_an_offer_is_searched(router, reply):
    assert router.route(reply).route == "direct"
    assert router.route(reply, WARRANTY).route == "direct"
    assert router.route(reply, OFFER).route == "retrieve"


@pytest.mark.parametrize("reply", ["no thanks", "ok, thanks", "bye", "no, that would be great"])
def test_anything_but_yes_leaves_an_offer(router, reply):
    assert router.route(reply, OFFER).route == "direct"


@pytest.mark.parametrize("asked", ["What should I fix?", "Sorry. I need more to go on.", ""])
@pytest.mark.parametrize("reply", ["you know, the thing", "it", "not sure"])
def test_a_reply_is_never_clarified_again(router, asked, reply):
    decision = router.route(reply, turns(CLARIFY, asked))
    assert decision.route != "clarify"
    assert "clarified" in decision.flags


@pytest.mark.parametrize(
    "history",
    [
        turns("Rewrite this politely: send me the file", "Could you please send me the file?"),
        turns("Tell me a joke", "Why did the chicken cross the road?"),
        turns("Who is the most famous Mercury?", "Freddie Mercury, the singer of Queen."),
    ],
)
def test_a_new_question_is_not_joined_to_one_that_was_answered(router, history):
    decision = router.route(RETRIEVE, history)
    assert (decision.route, decision.flags) == ("retrieve", ())


@pytest.mark.parametrize(
    ("asked", "reply"), [("Do you mean the pump?", "no"), ("Morning or evening?", "evening")]
)
def test_small_talk_may_be_the_reply_to_a_question(router, asked, reply):
    history = turns("Is the repair covered by the warranty?", asked)
    assert "clarified" in router.route(reply, history).flags
    assert router.route("never mind, thanks", history).route == "direct"


@pytest.mark.parametrize(
    ("said", "is_offer"),
    [
        (
            "It may be worn. Shall I look up:\n- the torque values\n- the seals\n- the pump\n- E04",
            True,
        ),
        ("It may be worn. Would you like me to look up the torque values or anything else?", True),
        ("I can look up the torque values if you like. Just say so. It takes a second.", True),
        ("Tighten the bolts. Let me know if you have any other questions.", False),
        ("Tighten the bolts. Does that help?", False),
    ],
)
def test_offers_are_told_from_manners(router, said, is_offer):
    assert (router.route("yes", turns("The group head leaks.", said)).route != "direct") == is_offer


def test_an_answer_that_ends_in_a_question_is_no_clarification(router):
    history = turns("How do I descale?", "1. Drain it\n2. Fill it\nIs the tank empty?")
    assert "clarified" not in router.route(RETRIEVE, history).flags


@pytest.mark.parametrize("route", ROUTES)
def test_force_wins_and_reports_no_load(route):
    decision = router_with(routing={"disabled": ["clarify"]}).route(RETRIEVE, force=route)
    assert (decision.route, decision.complexity.total) == (route, 0)


@pytest.mark.parametrize("route", ["direct", "decompose", "clarify"])
def test_a_route_that_is_switched_off_falls_to_retrieve(route):
    decision = router_with(routing={"disabled": [route]}).route(MESSAGES[route])
    assert (decision.route, decision.flags) == ("retrieve", ("route_unavailable",))


def test_at_direct_below_zero_only_small_talk_is_direct():
    router = router_with(routing={"direct_below": 0})
    assert router.route("Write a limerick about a goat").route == "retrieve"
    assert router.route("hello").route == "direct"


def test_heuristics_stand_in_for_a_failing_model(router, monkeypatch, caplog):
    def fail(_, texts):
        raise RuntimeError(texts[0].text)

    monkeypatch.setattr(Model, "predict", fail)
    with caplog.at_level(logging.INFO):
        decisions = router.route_batch([CLARIFY, "Write a haiku", "Compare Atlas-7 and Atlas-9"])
    assert [decision.route for decision in decisions] == ["retrieve", "retrieve", "decompose"]
    assert {decision.flags for decision in decisions} == {("scorer_failed",)}
    assert "RuntimeError" in caplog.text
    assert CLARIFY not in caplog.text


async def test_sync_async_batch_and_threads_agree(router):
    texts, histories = [c["text"] for c in CASES], [c.get("history") for c in CASES]
    alone = list(map(router.route, texts, histories))
    batched = router.route_batch(iter(texts), histories)
    assert [(d.route, d.reason, d.flags) for d in batched] == [
        (d.route, d.reason, d.flags) for d in alone
    ]
    assert await asyncio.gather(*map(router.aroute, texts, histories)) == alone
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(router.route, texts * 4, histories * 4)) == alone * 4


async def test_aroute_scores_off_the_event_loop():
    threads = []
    await Router(scope=lambda _: threads.append(threading.current_thread()) or 0).aroute(RETRIEVE)
    assert threads != [threading.current_thread()]
    assert len(threads) == 1


def test_a_loaded_router_pickles_and_copies():
    router = router_with(schedule={"tau": 5}).load()
    for twin in (pickle.loads(pickle.dumps(router)), copy.deepcopy(router)):
        assert twin.route(DECOMPOSE) == router.route(DECOMPOSE)


def test_a_decision_is_frozen_and_survives_json(router):
    decision = router.route(DECOMPOSE)
    assert json.loads(json.dumps(decision.to_dict())) == decision.to_dict()
    assert Decision.model_validate(decision.to_dict()) == decision
    assert type(decision.route) is str
    with pytest.raises(ValidationError):
        decision.route = "direct"


def test_a_complexity_read_back_recomputes_its_total():
    stored = '{"scope": 1, "depth": 2, "ambiguity": 3, "total": 99}'
    assert Complexity.model_validate_json(stored).total == 6


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda r: r.route(None), "not NoneType"),
        (lambda r: r.route(b"hi"), "not bytes"),
        (lambda r: r.route(["a", "b"]), "route_batch"),
        (lambda r: r.route(turns("hi")), "history="),
        (lambda r: r.route("hi", "earlier"), "history should be a list"),
        (lambda r: r.route("hi", [("user", "a")]), "role and content"),
        (lambda r: r.route("hi", force="search"), "direct, retrieve, decompose, clarify"),
        (lambda r: r.route_batch("hi"), "texts should be a list"),
        (lambda r: r.route_batch(["a"], [None, None]), "one for each"),
        (lambda r: r.scorer.score(7), "not int"),
        (lambda r: r.scorer.trace(None), "not NoneType"),
        (lambda r: Router({"halting": {}}), "Config"),
        (lambda r: Router(depth=2), "depth="),
    ],
)
def test_a_callers_mistake_says_how_to_mend_it(router, mistake, says):
    with pytest.raises(LagRouterError, match=says):
        mistake(router)


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("Who is the most famous Mercury?", "the Roman god"),
        ("Can you fix it?", "the steam wand"),
        ("Tell me about Jaguar", "Jaguar, the car maker"),
    ],
)
def test_a_reply_that_settles_one_look_up_does_not_make_it_two(router, message, reply):
    asked = [
        {"role": "user", "content": message},
        {"role": "assistant", "content": "Which one do you mean?"},
    ]
    decision = router.route(reply, asked)
    assert (decision.route, decision.flags) == ("retrieve", ("clarified",))
