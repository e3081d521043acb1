"""The default model reads a message with its history, and says what to search for."""

import json
import logging

import pytest

from lag_router import Config, Decision, Pipeline, Router
from places import DATA
from scripted import DECOMPOSE, RETRIEVE, Script, turns

CASES = [json.loads(line) for line in (DATA / "real_cases.jsonl").read_text("utf-8").splitlines()]
GOLD = turns("What does the Gold plan cover?", "Dental and optical care.")
FOLLOW_UP = "How much does it cost?"
QUESTION = "How many days of annual leave do I get?"
NOTES = (
    "The move to the new floor went well. Most desks are in, and the kitchen opens next week. "
    "Facilities will collect the last of the crates on Friday. "
)
LOG = "09:14:02 WARN worker 7 timed out after 3000 ms\n"


@pytest.mark.parametrize("case", CASES, ids=lambda case: ascii(case["text"]))
def test_a_real_message_gets_its_route_and_its_query(router, case):
    decision = router.route(case["text"], case.get("history"))
    query = decision.query.lower()
    assert decision.route == case["route"]
    assert [need for need in case.get("needs", []) if need.lower() not in query] == []
    assert [word for word in case.get("avoid", []) if word in query] == []


def test_a_follow_up_costs_one_llm_call_and_is_searched_with_the_query(router):
    llm, searched = Script(), []
    pipeline = Pipeline(llm=llm, retriever=lambda query: searched.append(query) or ["20 euros."])
    pipeline.ask(FOLLOW_UP, GOLD)
    assert (llm.purposes, searched) == (["answer"], [router.route(FOLLOW_UP, GOLD).query])


@pytest.mark.parametrize(
    "options",
    [
        {"router": Router(Config(reasoning={"rewrite": True}))},
        {"router": Router(Config.preset("fast"))},
    ],
    ids=["asked for", "a model that reads no history"],
)
def test_an_llm_still_rewrites_where_it_is_wanted(options):
    llm = Script()
    Pipeline(llm=llm, retriever=lambda _: ["20 euros."], **options).ask(FOLLOW_UP, GOLD)
    assert llm.purposes == ["rewrite", "answer"]


def test_a_forced_route_still_has_its_query(router):
    for route in ("retrieve", "decompose"):
        assert router.route(FOLLOW_UP, GOLD, route).query == router.route(FOLLOW_UP, GOLD).query


def test_a_new_subject_borrows_nothing(router):
    decision = router.route(QUESTION, GOLD)
    assert (decision.query, decision.flags) == (QUESTION, ())


def test_a_batch_gives_each_conversation_the_decision_that_it_gets_alone(router):
    texts, histories = zip(*((c["text"], c.get("history")) for c in CASES), strict=True)
    for batched, text, history in zip(
        router.route_batch(texts, histories), texts, histories, strict=True
    ):
        alone = router.route(text, history)
        assert (batched.route, batched.query) == (alone.route, alone.query)
        assert batched.confidence == pytest.approx(alone.confidence, abs=1e-5)


@pytest.mark.parametrize(
    "earlier",
    [
        turns("What changed this year?", NOTES * 8),
        [*turns("List my orders"), {"role": "tool", "content": "A-17, A-18"}],
    ],
    ids=["a long reply", "a tool's result"],
)
def test_what_the_model_cannot_read_may_hold_the_referent(router, earlier):
    assert router.route("Can you cancel the other one?", earlier).route != "clarify"


def test_the_query_has_the_real_words_that_a_redactor_hid_from_the_model():
    query = Router(redact=lambda text: text.replace("Gold", "Zinc")).route(FOLLOW_UP, GOLD).query
    assert ("Gold" in query, "Zinc" in query) == (True, False)


@pytest.mark.parametrize("paste", [NOTES * 2, NOTES * 12, LOG * 5, LOG * 80], ids=len)
@pytest.mark.parametrize("shape", ["{0}\n{1}", "{1}\n{0}", "{0}\n{1}\n{0}"])
def test_a_question_is_read_wherever_it_stands_in_a_paste(router, paste, shape, request):
    if shape == "{0}\n{1}" and paste in (NOTES * 12, LOG * 5):
        reason = "A known limit: the model may take a closing question to be about the paste."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    decision = router.route(shape.format(paste, QUESTION))
    assert decision.route in ("retrieve", "decompose")
    assert QUESTION in decision.query
    assert "truncated" not in decision.flags


def test_a_question_between_two_huge_context_blocks_is_found(router):
    block = f"<context>{NOTES * 100}</context>"
    assert router.route(f"{block}\n{QUESTION}\n{block}") == router.route(QUESTION)


def test_confidence_is_given_only_where_the_model_decided(router):
    assert 0.5 < router.route(RETRIEVE).confidence <= 1
    assert router.route("thanks!").confidence is None
    assert router.route(RETRIEVE, force="retrieve").confidence is None
    assert Router(depth=lambda _: 1).route(RETRIEVE).confidence is None
    assert Router(Config(routing={"disabled": ["decompose"]})).route(DECOMPOSE).confidence is None


def test_the_arbiter_is_asked_by_confidence(router):
    confidence = router.route(RETRIEVE).confidence

    def flags(below):
        config = Config(grey={"confidence": below})
        return Router(config, arbiter=lambda _: "decompose").route(RETRIEVE).flags

    assert (flags(confidence - 1e-3), flags(min(confidence + 1e-3, 1))) == ((), ("arbitrated",))


def test_difficulty_sets_the_tier_and_never_the_route(router):
    easy = "Put this in capitals: see you on Monday"
    hard = "Prove that every bounded monotone sequence of real numbers converges."
    decisions = router.route_batch([easy, hard])
    assert [router.settings_for(each).model for each in decisions] == ["cheap", "capable"]
    for limit, model in (0, "capable"), (1, "cheap"):
        moved = Router(Config(tiers={"difficult_from": limit})).route_batch([easy, hard])
        assert [each.route for each in moved] == [each.route for each in decisions]
        assert {router.settings_for(each).model for each in moved} == {model}
    assert router.route(f"/think {easy}").tier == "complex"


def test_a_logged_decision_does_not_show_its_query(router, caplog):
    decision = router.route(FOLLOW_UP, GOLD)
    logging.getLogger("application").warning("%s %r", decision, decision)
    assert "Gold" not in caplog.text
    assert Decision.model_validate(decision.to_dict()).query == decision.query
