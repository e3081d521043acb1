"""Sources and own routes in shadow files, `eval`, `calibrate` and `fit`."""

import itertools
import json

import pytest

from examples.replace_router import __main__ as replace_router
from for_routes import CANCEL, FOR_A_PERSON, HANDOFF, OWN, OWN_MESSAGES, TO_CANCEL, Letters
from for_sources import HANDBOOK, MANUAL, ON_BOILER, ON_LEAVE, SOURCES
from lag_router import ROUTES, Config, Decision, InputError, Router
from lag_router.tuning import calibrate, evaluate, fit, read
from scripted import RETRIEVE
from traffic import own_messages

_PLACES = ("Leeds", "Porto", "Graz", "Lyon", "Turin", "Ghent", "Malmo", "Cork")
# In this firm a warranty is a staff matter, and a recall needs a person, which nobody could guess.
_HOUSE_RULES = {
    "How long is the warranty in {}?": "handbook",
    "Who approves a warranty claim in {}?": "handbook",
    "How often is the boiler descaled in {}?": "manual",
    "What is the boiler pressure in {}?": "manual",
    "Is there a product recall in {}?": "handoff",
}
TAUGHT = {q.format(p): to for (q, to), p in itertools.product(_HOUSE_RULES.items(), _PLACES)}
FRESH = {question.format("Bergen"): to for question, to in _HOUSE_RULES.items()}


def shadowing(file, old_router, **parts):
    config = Config(rollout={"state": "shadow", "file": file})
    return Router(config, old_router=old_router, **{"routes": OWN, "sources": SOURCES} | parts)


def destinations(router, messages):
    decisions = {message: router.route(message) for message in messages}
    return {message: each.source or each.route for message, each in decisions.items()}


@pytest.fixture
def shadow_file(tmp_path):
    shadowing(tmp_path / "shadow.jsonl", lambda message, _: TAUGHT[message]).route_batch(
        list(TAUGHT)
    )
    return tmp_path / "shadow.jsonl"


@pytest.mark.parametrize(
    "said",
    [
        "handbook",
        HANDBOOK,
        ("retrieve", "handbook"),
        {"route": "retrieve", "source": "handbook"},
        Decision(route="retrieve", reason="", sources=("handbook",)),
    ],
)
def test_the_old_routers_source_is_followed_and_recorded_beside_ours(said, tmp_path):
    decision = shadowing(tmp_path / "s.jsonl", lambda *_: said).route(ON_BOILER)
    row = json.loads((tmp_path / "s.jsonl").read_text())
    assert (decision.route, decision.sources) == ("retrieve", ("handbook",))
    assert (row["route"], row["source"], row["lag_source"]) == ("retrieve", "handbook", "manual")


def test_in_shadow_only_the_old_router_sends_a_message_to_an_own_route(tmp_path):
    router = shadowing(tmp_path / "s.jsonl", lambda m, _: HANDOFF if m == RETRIEVE else "direct")
    assert [d.route for d in router.route_batch([RETRIEVE, TO_CANCEL])] == ["handoff", "direct"]
    rows = map(json.loads, (tmp_path / "s.jsonl").read_text().splitlines())
    assert [row["lag_route"] for row in rows] == ["retrieve", "cancel"]


def test_the_old_router_cannot_send_a_message_where_search_in_forbids(tmp_path):
    router = shadowing(tmp_path / "s.jsonl", lambda *_: "web")
    assert router.route(ON_BOILER, hints={"search_in": "internal"}).source == "manual"


@pytest.mark.parametrize("said", ["wiki", ("retrieve", "wiki"), None])
def test_an_unknown_answer_from_the_old_router_lists_the_known_ones(said, tmp_path):
    with pytest.raises(InputError, match=r"handoff.*handbook, manual, web"):
        shadowing(tmp_path / "s.jsonl", lambda *_: said).route(ON_BOILER)


def test_eval_reports_each_source_and_each_own_route():
    rows = [{"text": text, "route": route.upper()} for text, route in OWN_MESSAGES.items()]
    rows += [{"text": t, "route": "retrieve", "source": "Manual"} for t in (ON_BOILER, ON_LEAVE)]
    rows += [{"text": ON_LEAVE, "route": "retrieve", "source": s} for s in ("handbook", "wiki")]
    with pytest.warns(UserWarning, match="source that the router lacks, such as 'wiki'"):
        report = evaluate(rows, Router(routes=OWN, sources=SOURCES))
    assert report.by_source == {
        "handbook": {"rows": 1, "agreement": 1.0},
        "manual": {"rows": 2, "agreement": 0.5},
    }
    assert (report.source_agreement, report.accuracy) == (2 / 3, 1.0)
    assert report.by_route["cancel"]["recall"] == report.confusion["cancel"]["cancel"] == 1
    assert all(word in report.to_html() for word in ("handoff", "Agreement on the source"))


def test_the_command_judges_a_shadow_file_without_the_applications_code(run, tmp_path):
    theirs = {FOR_A_PERSON: "handoff", ON_BOILER: "manual", ON_LEAVE: "manual"}
    shadowing(tmp_path / "s.jsonl", lambda message, _: theirs[message]).route_batch(list(theirs))
    report = json.loads(run("eval s.jsonl --json")[1])
    assert report["by_source"] == {"manual": {"rows": 2, "agreement": 0.5}}
    assert report["confusion"]["handoff"]["handoff"] == 1


@pytest.mark.parametrize("embedder", [None, Letters()], ids=["words", "embedder"])
def test_fit_learns_the_old_routers_sources_and_routes(embedder, shadow_file, tmp_path):
    parts = {"routes": OWN, "sources": SOURCES, "embedder": embedder}
    assert destinations(Router(**parts), FRESH) != FRESH
    result = fit(shadow_file, tmp_path / "fitted", router=Router(**parts))
    assert result.before["source_agreement"] < result.after["source_agreement"]
    fitted = Router(Config.load(tmp_path / "fitted"), **parts)
    assert destinations(fitted, FRESH) == FRESH
    assert destinations(fitted, OWN_MESSAGES) == OWN_MESSAGES


def test_the_command_fits_for_routes_and_sources_that_are_given_in_code(run, shadow_file):
    with pytest.warns(UserWarning, match="no route named handoff.*The folder keeps them"):
        fit(shadow_file, shadow_file.with_name("fitted"))
    assert run("fit fitted -o fitted")[0] == 0
    config = Config.load("fitted")
    assert destinations(Router(config, routes=OWN, sources=SOURCES), FRESH) == FRESH
    assert all(decision.route in ROUTES for decision in Router(config).route_batch(list(FRESH)))
    assert Router(config, routes=[CANCEL]).route(TO_CANCEL) == (
        Router(routes=[CANCEL]).route(TO_CANCEL)
    )


def test_labels_that_name_only_a_source_are_enough(tmp_path, router):
    rows = [{"text": text, "source": to} for text, to in TAUGHT.items() if to != "handoff"]
    untaught = Router(sources=[HANDBOOK, MANUAL])
    assert evaluate(rows, untaught).by_source["handbook"]["agreement"] < 0.5
    taught = Router(fit(rows, tmp_path / "f", router=untaught).config, sources=[HANDBOOK, MANUAL])
    assert taught.route("How long is the warranty in Bergen?").source == "handbook"
    assert taught.route(RETRIEVE).complexity == router.route(RETRIEVE).complexity


@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_calibrate_leaves_out_the_messages_of_own_routes():
    rows = [*own_messages(30), *({"text": text, "route": to} for text, to in OWN_MESSAGES.items())]
    result = calibrate([*rows, {"text": "get me a human"}], router=Router(routes=OWN))
    assert result.rows <= 30
    assert list(result.after["shares"]) == list(ROUTES)


def test_a_row_has_its_source_and_still_unpacks_into_four():
    (row,) = read([{"text": "hi", "route": "cancel", "source": "web"}], routes=["cancel"])
    assert (tuple(row), row.source) == (("hi", "cancel", None, ()), "web")


def test_the_example_reaches_five_destinations_after_its_switch(capsys):
    replace_router.main()
    reached = [line[48:] for line in capsys.readouterr().out.splitlines()[-5:]]
    assert reached == [
        "hand over",
        "start cancelling",
        "search billing",
        "search the manual",
        "chat",
    ]
