"""What `eval` says that traffic costs, beside what a chain then spends."""

import json

import pytest
from prometheus_client import REGISTRY

from for_langchain import Chat, Store
from lag_router import Config, InputError, Pipeline, Router, tuning
from lag_router._tuning import costs
from langchain_lag_router import LagChain
from scripted import CLARIFY, DECOMPOSE, DIRECT, MESSAGES, RETRIEVE, Script, Search, turns
from traffic import own_messages, write_csv

PRICES = {"cheap": (0.1, 0.4), "capable": (2.5, 10)}
WARRANTY = turns("What does the warranty cover?", "Parts and labour.")
DAY = [
    *({"text": row["text"], "route": row["route"]} for row in own_messages(30)),
    *({"text": text, "route": route} for route, text in MESSAGES.items()),
    *({"text": text, "history": WARRANTY} for text in ("How long is it?", "and in Germany?")),
    {"text": "thanks!", "history": WARRANTY},
    {"text": "/think"},
    {"text": f"/think {RETRIEVE}"},
    {"text": RETRIEVE, "history": turns("/think", "The mode is now think.")},
]
IN_DOUBT = {"grey": {"confidence": 0.97}}


def answering(**replies):
    plan = "1. Who makes the grinder?\n2. What does the tray cost?"
    return Script(**{"plan": plan, "read": "Brevanta", "look": "Brevanta"} | replies)


def calls_of_a_chain(router, script):
    search = Search(lambda question: [f"note{sum(question.encode())}"])
    chain = LagChain(llm=Chat(script=script), retriever=Store(search=search), router=router)
    for row in DAY:
        chain.invoke([*row.get("history", ()), {"role": "user", "content": row["text"]}])
    return len(script.calls)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reasoning": {"second_look": True, "rewrite": True}},
        {"reasoning": {"rewrite": False}, "routing": {"disabled": ["clarify", "decompose"]}},
        {"reasoning": {"one_call": True, "second_look": True}},
        {"routing": {"mode": "code"}, "halting": {"t_max": 1}},
        {"schedule": {"type": "ExpDecay", "tau0": 0.5, "lambda": 5}},
    ],
    ids=["default", "careful", "plain", "one call", "one step", "steps are planned again"],
)
def test_the_count_of_calls_is_within_5_percent_of_a_chains(settings):
    router = Router(Config(**settings))
    made = calls_of_a_chain(router, answering())
    assert tuning.evaluate(DAY, router).llm_calls == pytest.approx(made, rel=0.05)


def test_an_arbiters_calls_are_counted_whether_it_is_given_or_assumed():
    script = answering(other="retrieve")
    router = Router(Config(**IN_DOUBT), arbiter=script)
    made = calls_of_a_chain(router, script)
    arbiter = Script(other="retrieve")
    report = tuning.evaluate(DAY, Router(Config(**IN_DOUBT), arbiter=arbiter))
    assert report.llm_calls == pytest.approx(made, rel=0.05)

    alone = Router(Config(**IN_DOUBT))
    without, assumed = (tuning.evaluate(DAY, alone, assume={"arbiter": a}) for a in (False, True))
    assert assumed.llm_calls - without.llm_calls == len(arbiter.calls) > 0


def test_second_looks_that_find_no_answer_can_be_assumed():
    router = Router(Config(routing={"mode": "think"}))
    made = calls_of_a_chain(router, answering(look="UNKNOWN"))
    never, half, always = (
        tuning.evaluate(DAY, router, assume={"unanswered": share}).llm_calls
        for share in (0, 0.5, 1)
    )
    assert always == pytest.approx(made, rel=0.05)
    assert never < half == pytest.approx((never + always) / 2, abs=1)


def test_the_cost_is_that_of_the_tokens_that_each_model_is_sent():
    spent = 0
    search = Search(lambda question: [f"{n}{len(question)}".ljust(400, "x") for n in range(3)])
    pipeline = Pipeline(answering(direct="x" * 200, answer="x" * 200), search)
    messages = [DIRECT, RETRIEVE, DECOMPOSE, CLARIFY]
    for answer in map(pipeline.ask, messages):
        sent, written = PRICES[pipeline.router.settings_for(answer.decision).model]
        spent += sent * answer.usage.input_tokens + written * answer.usage.output_tokens
    assumed = {"passages": 3, "passage_tokens": 100, "answer_tokens": 50}
    report = tuning.evaluate(messages, prices=PRICES, assume=assumed)
    assert report.cost["lag_router"] == pytest.approx(spent / 1000 / len(messages), rel=0.05)
    assert report.assumptions.items() >= assumed.items()


def test_with_no_router_every_message_pays_for_the_capable_model():
    cost = tuning.evaluate([RETRIEVE], prices=PRICES).cost
    assert cost["always_retrieve"] == pytest.approx(25 * cost["lag_router"])
    assert cost["lag_router"] < cost["llm_router"] < cost["always_retrieve"]
    assert cost["always_retrieve"] < cost["always_decompose"]
    cheap = tuning.evaluate([RETRIEVE], prices=PRICES, assume={"single_model": "cheap"}).cost
    assert cheap["always_retrieve"] == pytest.approx(cost["lag_router"])


def test_one_call_has_no_arbiter_and_pays_for_the_passages_that_its_hops_find():
    router = Router(Config(reasoning={"one_call": True}, grey={"confidence": 1}))
    prices = dict.fromkeys(PRICES, (1, 0))
    report = tuning.evaluate([DECOMPOSE], router, prices=prices, assume={"arbiter": True})
    one_search = tuning.evaluate([DECOMPOSE], prices=prices).cost["always_retrieve"]
    assert report.llm_calls == 1
    assert report.cost["lag_router"] > report.cost["always_retrieve"] == one_search


def test_one_call_is_taken_to_meet_a_plain_look_up_with_one_search():
    router = Router(Config(reasoning={"one_call": True}))
    cost = tuning.evaluate([RETRIEVE], router, prices=dict.fromkeys(PRICES, (1, 0))).cost
    assert cost["lag_router"] == cost["always_retrieve"]


def test_a_model_with_no_price_is_warned_of():
    with pytest.warns(UserWarning, match="capable model has no price"):
        report = tuning.evaluate([DECOMPOSE], prices={"cheap": PRICES["cheap"]})
    alike = tuning.evaluate([DECOMPOSE], prices=dict.fromkeys(PRICES, PRICES["cheap"]))
    assert report.cost == alike.cost


def test_a_long_file_is_counted_in_full_from_fewer_rehearsals(monkeypatch):
    whole = tuning.evaluate(DAY * 3, prices=PRICES)
    monkeypatch.setattr(costs, "_ALL_OF_THE_FIRST", 3)
    sampled = tuning.evaluate(DAY * 3, prices=PRICES)
    assert sampled.llm_calls == whole.llm_calls
    assert sampled.cost == pytest.approx(whole.cost, rel=0.05)


def test_working_out_a_cost_reports_no_answers_to_prometheus():
    def halts():
        return REGISTRY.get_sample_value("lag_complexity_halts_total", {"halt": "done"}) or 0

    before = halts()
    tuning.evaluate([RETRIEVE], Router(Config(telemetry={"metrics": True})), prices=PRICES)
    assert halts() == before


def test_the_command_prices_a_file_with_or_without_labels(run, tmp_path):
    write_csv(tmp_path / "four.csv", [{"text": t, "route": r} for r, t in MESSAGES.items()])
    (tmp_path / "four.txt").write_text("\n".join(MESSAGES.values()))
    prices = "--price cheap=0.1/0.4 --price capable=2.5/10"
    labelled, bare = (json.loads(run(f"eval four.{s} {prices} --json")[1]) for s in ("csv", "txt"))
    assert [*bare["cost"]] == ["lag_router", "llm_router", "always_retrieve", "always_decompose"]
    assert (bare["cost"], bare["accuracy"], labelled["accuracy"]) == (labelled["cost"], None, 1)
    assert "cost" not in json.loads(run("eval four.csv --json")[1])
    longer = json.loads(run(f"eval four.txt {prices} --assume steps=3 --json")[1])
    assert longer["llm_calls"] == bare["llm_calls"] + 1
    assert run(f"eval four.txt {prices} --html report.html")[0] == 0
    assert "needs labels" in run(f"eval four.txt {prices} --fail-under 0.5")[2]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--price 0.1/0.4", "MODEL=INPUT/OUTPUT"),
        ("--price cheap=0.1", "two numbers"),
        ("--price cheap=-1/2", "neither negative"),
        ("--price cheap=nan/2", "two numbers"),
        ("--price cheap=$1/$2", "two numbers"),
        ("--price gpt=1/2", "one of cheap, capable"),
        ("--assume tokens=5", "Use passages, passage_tokens"),
        ("--assume unanswered=2", "less than or equal to 1"),
        ("--assume router_model=gpt", "one of cheap, capable"),
    ],
)
def test_a_bad_price_or_assumption_is_explained(run, options, says):
    status, _, err = run(f"eval absent.csv {options}")
    assert (status, says in err) == (2, True)


def test_prices_are_a_dict():
    with pytest.raises(InputError, match="dict by model"):
        tuning.evaluate([RETRIEVE], prices=(0.1, 0.4))
