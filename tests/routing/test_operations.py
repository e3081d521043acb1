"""Redaction, the rollout and telemetry."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import REGISTRY, generate_latest

from lag_router import Config, LagRouterError, Pipeline, Router, Source
from scripted import DECOMPOSE, DIRECT, MESSAGES, RETRIEVE, Script, Search, router_with, turns
from signals import scored

SECRET = "ann@private.test"
SOURCES = [
    Source("web", "The news.", external=True),
    Source("manual", "The boiler."),
    Source("staff", "Holidays."),
]
WATCHED = {"metrics": True, "spans": True}


@pytest.fixture(scope="module")
def _exporter():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return exporter


@pytest.fixture
def spans(_exporter):
    _exporter.clear()
    return _exporter.get_finished_spans


@pytest.fixture
def file(tmp_path):
    return tmp_path / "shadow.jsonl"


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def mask(text):
    return re.sub(r"\S+@\S+\.test", "[email]", text)


def choke(text):
    raise ValueError(text)


def with_every_part(redact, file, seen):
    """Each part notes what it is given. The first depth provider also quotes it in an error."""

    def noting(name, result):
        return lambda *given: seen.append((name, str(given))) or result(*given)

    parts = {
        "sources": SOURCES,
        "embedder": noting("embedder", lambda texts: [[1, 0]] * len(texts)),
        "selector": noting("selector", lambda *_: "staff"),
        "arbiter": noting("arbiter", lambda _: "retrieve"),
        "old_router": lambda message, history: "retrieve",
        "redact": redact,
    }
    router = scored(
        depth=[noting("depth", choke), noting("depth", lambda _: 1.6)],
        parts=parts,
        rollout={"state": "shadow", "file": file},
        cache={"size": 9},
        telemetry=WATCHED,
    ).load()
    seen.clear()
    return router


@pytest.mark.parametrize("redact", [mask, choke, lambda text: None])
def test_nothing_of_ours_sees_what_the_redactor_hides(redact, file, spans, caplog):
    caplog.set_level(logging.DEBUG)
    seen = []
    router = with_every_part(redact, file, seen)
    decision = router.route(f"And for {SECRET}?", turns(f"I am {SECRET}", f"Leave: 3, {SECRET}."))
    traced = router.scorer.trace(SECRET)
    everything = [seen, caplog.text, file.read_text(), [s.to_json() for s in spans()], traced]
    assert "private.test" not in str([*everything, generate_latest(), decision])
    if redact is mask:
        assert {name for name, _ in seen} == {"depth", "embedder", "selector", "arbiter"}
        assert rows(file)[0]["history"][0] == {"role": "user", "content": "I am [email]"}
    else:
        assert (seen, rows(file)) == ([], [])
        assert (decision.sources, decision.flags[-1]) == (("manual", "staff"), "redaction_failed")


def test_a_message_that_the_redactor_fails_on_goes_to_retrieve_alone(router):
    redacting = Router(redact=lambda text: choke(text) if "@" in text else text)
    failed, other = redacting.route_batch([SECRET, DECOMPOSE])
    assert (failed.route, failed.flags) == ("retrieve", ("redaction_failed",))
    assert other == router.route(DECOMPOSE)


@pytest.mark.parametrize("redact", [mask, lambda text: " ".join(mask(text).split())])
def test_cutting_a_long_message_leaves_no_half_of_a_secret(redact):
    seen = []
    router = scored(depth=lambda text: seen.append(text) or 1, parts={"redact": redact})
    for shift in range(16):
        router.route("x" * shift + f" {SECRET}" * 2000 + " y" * shift)
    assert set(" ".join(seen).split()) >= {"[email]", "…"}
    assert not re.search("ann|@|test", "".join(seen))


def test_a_small_budget_s_cut_leaves_none_either():
    seen = []
    parts = {"redact": lambda text: text.replace(SECRET, "[email]")}
    modes = {"think": {"budget": {"message": 300}}}
    router = scored(depth=lambda text: seen.append(text) or 1, parts=parts, modes=modes)
    for shift in range(16):
        message = "/think " + "x" * shift + f" {SECRET}" * 99
        Pipeline(llm=Script(), retriever=Search(), router=router).gather(message)
    assert seen
    assert not re.search("ann|@|test", "".join(seen))


def test_a_user_s_own_ellipsis_is_not_taken_for_a_cut():
    seen, message = [], f"{'A line of the log. ' * 50}\n…\nWhat does the runbook say?"
    scored(depth=lambda text: seen.append(text) or 1, parts={"redact": str}).route(message)
    assert seen == [message]


def test_off_is_always_one_route():
    router = scored(depth=choke, rollout={"state": "off", "route": "decompose"})
    decisions = router.route_batch(MESSAGES.values())
    assert {(each.route, each.flags) for each in decisions} == {("decompose", ("off",))}
    assert router.route(DIRECT, force="direct").route == "direct"


def shadowing(file, old_router=lambda message, history: "retrieve", megabytes=1, **settings):
    rollout = {"state": "shadow", "file": file, "megabytes": megabytes}
    return Router(Config(rollout=rollout, **settings), old_router=old_router)


def test_in_shadow_the_old_router_decides_and_both_choices_are_kept(file):
    given, history = [], turns("hi", "Hello!")
    router = shadowing(file, lambda *asked: given.append(asked) or "clarify")
    decisions = [router.route(DIRECT), router.route(f" {DECOMPOSE}", history)]
    assert {(each.route, each.flags) for each in decisions} == {("clarify", ("shadow",))}
    assert given == [(DIRECT, []), (f" {DECOMPOSE}", history)]
    kept = [
        [row.get(k) for k in ("version", "text", "history", "route", "lag_route")]
        for row in rows(file)
    ]
    assert kept == [
        [1, DIRECT, None, "clarify", "direct"],
        [1, DECOMPOSE, history, "clarify", "decompose"],
    ]


def test_threads_share_the_shadow_file(file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(shadowing(file).route, [f"{RETRIEVE}\n\u2028{n}" for n in range(40)]))
    assert len({row["text"] for row in rows(file)}) == 40


def test_no_fault_of_ours_reaches_a_caller_in_shadow(file, tmp_path, caplog):
    assert shadowing(file, model={"path": tmp_path}).route(RETRIEVE).route == "retrieve"
    router = shadowing(file)
    file.unlink()
    file.mkdir()
    assert router.route(DIRECT).route == "retrieve"
    assert caplog.text.count("not recorded") == 2


def test_the_shadow_file_stops_at_its_limit_and_can_be_rotated(file, caplog):
    router = shadowing(file, megabytes=0.0001)
    router.route_batch([DIRECT] * 4)
    assert (len(rows(file)), caplog.text.count("is full")) == (1, 1)
    file.unlink()
    router.route(DIRECT)
    assert len(rows(file)) == 1


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda file: router_with(rollout={"state": "shadow"}), "needs a file"),
        (lambda file: shadowing(file, None), "old_router="),
        (lambda file: shadowing(file, lambda message: "direct"), "and its history"),
        (lambda file: shadowing(file / "x"), "Change rollout.file"),
        (lambda file: shadowing(file, lambda *_: "RAG").route(DIRECT), "Map its own labels"),
    ],
)
def test_a_shadow_that_is_set_up_wrongly_says_so(file, use, said):
    with pytest.raises(LagRouterError, match=said):
        use(file)


def measured(name, **labels):
    return REGISTRY.get_sample_value(f"lag_complexity_{name}", labels) or 0


def test_metrics_count_requests_routes_and_providers(router):
    def readings():
        return [
            measured("requests_total"),
            measured("request_latency_seconds_count"),
            measured("routes_total", route="direct", tier="trivial"),
            measured("provider_latency_seconds_count", provider="model"),
            measured("provider_errors_total", provider="choke", error_type="ValueError"),
        ]

    before = readings()
    router.route(RETRIEVE)
    assert readings() == before
    for _ in range(2):
        watched = Router(Config(telemetry={"metrics": True}), depth=[choke, "model"])
        watched.route_batch([DIRECT, RETRIEVE, DECOMPOSE])
    assert [now - then for now, then in zip(readings(), before, strict=True)] == [6, 6, 2, 2, 4]


def test_spans_nest_under_the_application_s_own(spans):
    router = Router(Config(telemetry=WATCHED), depth=[choke, "model"])
    with trace.get_tracer("app").start_as_current_span("request"):
        router.route(DECOMPOSE)
    model, failed, decision, request = spans()
    assert (decision.name, decision.parent) == ("lag_router.decide", request.context)
    assert (decision.attributes["lag.route"], decision.attributes["lag.tier"]) == (
        "decompose",
        "complex",
    )
    assert model.parent == failed.parent == decision.context
    assert (failed.attributes["lag.error_type"], failed.status.is_ok) == ("ValueError", False)


def test_halts_and_the_embedder_are_reported_and_its_vectors_cached(spans):
    def readings():
        embedded = measured("provider_latency_seconds_count", provider="embedder")
        return measured("halts_total", halt="no_evidence"), embedded

    router = Router(Config(telemetry=WATCHED, cache={"size": 9}))
    retrievers = {source: Search(lambda _: []) for source in SOURCES}
    pipeline = Pipeline(Script(), retrievers, router=router, embedder=lambda t: [[1]] * len(t))
    pipeline.router.load()
    halts, embedded = readings()
    assert pipeline.ask(RETRIEVE).halt == pipeline.ask(RETRIEVE).halt == "no_evidence"
    assert readings() == (halts + 2, embedded + 1)
    assert (spans()[-1].name, spans()[-1].attributes["lag.halt"]) == (
        "lag_router.gather",
        "no_evidence",
    )
