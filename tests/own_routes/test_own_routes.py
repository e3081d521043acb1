"""Routes of the application's own, in the Router, the config and the command line."""

import asyncio
import json
import pickle
import subprocess
import sys

import pytest
from prometheus_client import REGISTRY

from for_routes import (
    ABOUT_CANCELLING,
    CANCEL,
    FOR_A_PERSON,
    HANDOFF,
    ON_INVOICES,
    OWN,
    OWN_MESSAGES,
    TO_CANCEL,
    Letters,
)
from lag_router import (
    ROUTES,
    Config,
    ConfigError,
    Decision,
    InputError,
    ModelError,
    Pipeline,
    Route,
    Router,
    Source,
)
from lag_router._own_routes import judgement
from scripted import CLARIFY, DECOMPOSE, DIRECT, FINAL, RETRIEVE, Script, always_new

OTHERS = [ABOUT_CANCELLING, DIRECT, RETRIEVE, DECOMPOSE, CLARIFY, "Are you a human?", "", "/think"]
either_way = pytest.mark.parametrize("embedder", [None, Letters()], ids=["words", "embedder"])


@either_way
def test_a_message_reaches_its_route_whether_that_is_a_request_or_a_subject(embedder):
    decisions = Router(routes=OWN, embedder=embedder).route_batch(list(OWN_MESSAGES))
    assert [decision.route for decision in decisions] == list(OWN_MESSAGES.values())
    assert all(each.flags == ("own_route",) and 0 < each.confidence < 1 for each in decisions)


@either_way
def test_other_messages_get_the_decision_that_they_would_without_routes(embedder, router):
    assert Router(routes=OWN, embedder=embedder).route_batch(OTHERS) == router.route_batch(OTHERS)


def test_a_question_belongs_to_a_subject_but_not_to_a_request_on_the_same_matter():
    asked = ["How do cancellations work?", "Is there a fee to cancel?", "cancellation terms"]
    subject = Route("cancel", "Questions about cancellation", asked)
    assert Router(routes=[subject]).route(ABOUT_CANCELLING).route == "cancel"
    assert Router(routes=[CANCEL]).route(ABOUT_CANCELLING).route in ROUTES


def test_an_example_always_reaches_its_route():
    odd = Route("cancel", CANCEL.description, [*CANCEL.examples, "What is code 9?", "thanks"])
    decisions = Router(routes=[odd]).route_batch(["what is  CODE 9", "Thanks!"])
    assert [decision.route for decision in decisions] == ["cancel", "cancel"]


def test_an_embedder_that_finds_all_texts_close_serves_as_well():
    messages = [*OWN_MESSAGES, *OTHERS]
    spread, crowded = (Router(routes=OWN, embedder=Letters(offset)) for offset in (0, 3))
    assert [d.route for d in crowded.route_batch(messages)] == [
        d.route for d in spread.route_batch(messages)
    ]


def test_an_embedder_that_tells_nothing_apart_is_passed_over():
    constant = Router(routes=OWN, embedder=lambda texts: [[0.5, 0.5]] * len(texts))
    assert constant.route(TO_CANCEL) == Router(routes=OWN).route(TO_CANCEL)


def test_words_decide_when_the_embedder_fails():
    router = Router(routes=OWN, embedder=lambda texts: 1 / 0)
    claimed, other = router.route_batch([TO_CANCEL, RETRIEVE])
    assert (claimed.route, other.route) == ("cancel", "retrieve")
    assert all("embedder_failed" in each.flags for each in (claimed, other))


def test_examples_are_embedded_once_and_only_redacted_messages_after_that():
    embedder = Letters()
    router = Router(routes=OWN, embedder=embedder, redact=lambda text: text.replace("Ann", "X"))
    assert not embedder.calls
    router.load()
    embedder.calls.clear()
    router.route_batch(["Ann here, cancel my plan", RETRIEVE])
    assert embedder.calls == [["X here, cancel my plan", RETRIEVE]]


def test_a_message_that_cannot_be_redacted_is_claimed_by_no_route():
    decision = Router(routes=OWN, redact=lambda text: 1 / 0).route(TO_CANCEL)
    assert (decision.route, "redaction_failed" in decision.flags) == ("retrieve", True)


@either_way
def test_a_decision_is_the_same_alone_in_a_batch_awaited_and_after_pickling(embedder):
    router, messages = Router(routes=OWN, embedder=embedder), [*OWN_MESSAGES, "x" * 10**6, "🙂"]
    batch = router.route_batch(messages)
    assert batch == [router.route(message) for message in messages]
    assert batch == pickle.loads(pickle.dumps(router)).route_batch(messages)
    assert batch[0] == asyncio.run(router.aroute(messages[0]))
    assert Decision.model_validate(batch[0].to_dict()) == batch[0]
    assert "handoff" in batch[0]._repr_html_()


def test_force_rules_and_the_off_switch_come_first():
    routes = {"handoff": {"description": HANDOFF.description, "examples": HANDOFF.examples}}
    rules = {
        "faq": {"phrases": "human agent", "route": "retrieve"},
        "vip": {"phrases": "gold card", "route": "handoff"},
    }
    router = Router(Config(routes=routes, rules=rules))
    assert router.route(FOR_A_PERSON).route == "retrieve"
    assert router.route("What does a gold card cost?").route == "handoff"
    assert router.route(RETRIEVE, force="handoff").route == "handoff"
    assert Router(routes=OWN).route(TO_CANCEL, force="direct").route == "direct"
    off = Router(Config(rollout={"state": "off"}), routes=OWN)
    assert off.route(TO_CANCEL).route == "retrieve"


def test_a_route_is_open_even_with_nothing_to_search_and_has_no_source():
    router = Router(routes=OWN, sources=[Source("docs", "Manuals"), Source("bills", "Invoices")])
    assert router.route(TO_CANCEL, hints={"sources": 0}).route == "cancel"
    assert router.route(ON_INVOICES).sources == ()


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: Route("retrieve", "Look-ups"), "built in"),
        (lambda: Route("Off_Topic", "The rest"), "built in"),
        (lambda: Route("", "Nameless"), "name"),
        (lambda: Route("cancel", " "), "no description"),
        (lambda: Route("cancel", "Ends it", "cancel my plan"), "examples"),
        (lambda: Router(routes=["cancel"]), "list of Route"),
        (lambda: Router(routes=[CANCEL, CANCEL]), "2 routes are named 'cancel'"),
        (lambda: Router(Config(routes=[CANCEL]), routes=[Route("cancel", "Other")]), "2 routes"),
        (lambda: Router(routes=OWN, sources=[Source("cancel", "Terms")]), "both named"),
        (lambda: Router().route("hi", force="cancel"), "force should be"),
    ],
)
def test_a_mistake_is_refused_when_it_is_made(mistake, says):
    with pytest.raises(InputError, match=says):
        mistake()


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"routes": {"direct": {"description": "Chat"}}}, "built in"),
        ({"routes": {"cancel": {"examples": ["bye"]}}}, "routes.cancel.description is required"),
        ({"routes": [CANCEL, CANCEL]}, "name of their own"),
        ({"routes": [7]}, "name of their own"),
        ({"rules": {"a": {"phrases": "x", "route": "cancel"}}}, "rules.a.route should be"),
    ],
)
def test_a_mistake_in_the_config_is_refused(settings, says):
    with pytest.raises(ConfigError, match=says):
        Config(**settings)


def test_a_damaged_judgement_raises(tmp_path, monkeypatch):
    (tmp_path / "cut.npz").write_bytes(judgement.FILE.read_bytes()[:5000])
    monkeypatch.setattr(judgement, "FILE", tmp_path / "cut.npz")
    with pytest.raises(ModelError, match="Reinstall"):
        judgement.shipped_judgement.__wrapped__()


def test_a_router_without_routes_loads_none_of_this():
    code = "import sys, lag_router; lag_router.Router().route('Who won?'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "lag_router._own_routes.judgement" not in loaded


def test_a_pipeline_answers_as_it_would_without_the_route_and_says_so(router):
    pipeline = Pipeline(llm=Script(), retriever=always_new(), router=Router(routes=OWN))
    answer = pipeline.ask(ON_INVOICES)
    assert (answer.text, answer.decision.route) == (FINAL, router.route(ON_INVOICES).route)
    assert "route_unavailable" in answer.decision.flags
    assert "invoices" in answer.decision.reason


def test_metrics_count_a_route_by_its_name():
    def counted():
        labels = {"route": "cancel", "tier": "standard"}
        return REGISTRY.get_sample_value("lag_complexity_routes_total", labels) or 0

    before = counted()
    Router(Config(telemetry={"metrics": True}), routes=OWN).route(TO_CANCEL)
    assert counted() == before + 1


def test_the_command_line_takes_routes_from_the_config(run, tmp_path):
    table = f"description = {CANCEL.description!r}\nexamples = {json.dumps(CANCEL.examples)}"
    (tmp_path / "lag.toml").write_text(f"[routes.Cancel]\n{table}\n")
    (tmp_path / "log.txt").write_text(f"{TO_CANCEL}\n{RETRIEVE}\n")
    assert run("route stop-billing-me --config lag.toml")[1].startswith("Cancel")
    assert "Cancel 50.0%" in run("route --file log.txt -o routed.csv --config lag.toml")[2]
    report = json.loads(run("eval routed.csv --config lag.toml --json")[1])
    assert report["confusion"]["Cancel"]["Cancel"] == 1
    code, _, complaint = run("eval routed.csv")
    assert (code, "A route of your own must be in the config" in complaint) == (2, True)
