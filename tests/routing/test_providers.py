"""Chains, the cache, the arbiter, and an embedder on a real server that misbehaves."""

import json
import logging
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from llama_index.core import MockEmbedding

from for_langchain import Chat
from for_llama_index import Model
from lag_router import (
    Config,
    EmbeddingVariance,
    HttpEmbedder,
    LagRouterError,
    LLMDepth,
    Router,
    Source,
    _calls,
)
from lag_router._routing.router import engine_of
from scripted import DECOMPOSE, DIRECT, MESSAGES, RETRIEVE, Script, turns
from signals import scored

KEY = "sk-do-not-show"
SOURCES = [Source("manual", "The boiler's pressure."), Source("staff", "Holidays and pay.")]
FAULTS = {
    "hang": None,
    "trickle": None,
    "429": (429, f"Slow down, {KEY}"),
    "500": (500, f"Bad key {KEY}"),
    "redirect": (307, ""),
    "bad_json": (200, f"<p>{KEY}"),
    "no_field": (200, json.dumps([KEY])),
    "text": (200, json.dumps({"embedding": [KEY, KEY]})),
    "nan": (200, '{"embedding": [NaN, 1]}'),
    "wrong_length": (200, '{"embedding": [1, 2, 3]}'),
    "huge": (200, '{"embedding": [1, 3]}' + " " * 3_000_000),
}


class Counted:
    def __init__(self, result):
        self.result, self.seen = result, []

    def __call__(self, text):
        self.seen.append(text)
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


@contextmanager
def released():
    release = threading.Event()
    try:
        yield release
    finally:
        release.set()


@pytest.fixture(scope="module")
def server():
    """The path names the fault. `requests` holds each one's key and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.requests.append((self.headers["Authorization"], body))
            if self.path == "/hang":
                release.wait()
            status, text = FAULTS.get(self.path[1:]) or (200, '{"embedding": [1, 3]}')
            self.send_response(status)
            self.end_headers()
            while self.path == "/trickle" and not release.wait(0.02):
                self.wfile.write(b" ")
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served, released() as release:
        served.requests, served.url = [], f"http://127.0.0.1:{served.server_port}"
        served.handle_error = lambda *_: None
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("EMBEDDER_KEY", f"{KEY}\n")


def remote(url, timeout=10, **providers):
    embedder = {"type": "http", "url": url, "dimensions": 2, "key_variable": "EMBEDDER_KEY"}
    return Config(providers={"embedder": embedder, "timeout": timeout, **providers})


def test_the_http_embedder_chooses_sources_and_survives_pickling(server):
    config = remote(server.url).model_dump() | {"cache": {"size": 9}}
    router = pickle.loads(pickle.dumps(Router(Config(**config), sources=SOURCES).load()))
    server.requests.clear()
    assert router.route(RETRIEVE).sources == router.route(RETRIEVE).sources == ("manual", "staff")
    assert len(server.requests) == 1


def test_the_http_embedder_speaks_its_protocol(server):
    router = pickle.loads(pickle.dumps(Router(remote(server.url, scope="embedder"))))
    assert router.scorer.trace(RETRIEVE).raw.scope == 1.0
    assert server.requests[-1] == (f"Bearer {KEY}", {"input": RETRIEVE})


@pytest.mark.parametrize("fault", FAULTS)
def test_every_message_gets_a_flagged_decision_from_a_faulty_server(server, fault, caplog):
    caplog.set_level(logging.DEBUG)
    url = f"{server.url}/{fault}"
    router = Router(remote(url, timeout=0.15, scope="embedder"), sources=SOURCES)
    for decision in [router.route(RETRIEVE), *router.route_batch([RETRIEVE, DECOMPOSE])]:
        assert decision.route in ("retrieve", "decompose")
        assert decision.sources
        assert "scorer_failed" in decision.flags
        assert {"embedder_failed", "embedder_timeout"} & set(decision.flags)
    with pytest.raises((OSError, ValueError)) as raised:
        HttpEmbedder(url, 2, "EMBEDDER_KEY", timeout=0.15)(["text"])
    assert KEY not in caplog.text + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("variable", ["UNSET", "TWO_LINES", KEY])
def test_a_missing_or_unusable_key_is_refused_without_being_shown(variable, monkeypatch):
    monkeypatch.setenv("TWO_LINES", f"{KEY}\n{KEY}")
    with pytest.raises(LagRouterError, match="environment variable") as raised:
        HttpEmbedder("http://127.0.0.1", 2, variable)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("embedder", [DeterministicFakeEmbedding(size=4), MockEmbedding(4)])
def test_either_frameworks_embedder_gives_scope(embedder):
    assert Router(scope=EmbeddingVariance(embedder)).route(RETRIEVE).flags == ()


@pytest.mark.parametrize(
    ("first", "route", "asked", "flags"),
    [
        (1.0, "retrieve", 0, ()),
        (1.55, "decompose", 1, ()),
        (0.25, "decompose", 1, ()),
        (OSError(), "decompose", 1, ("provider_failed",)),
    ],
)
def test_the_next_provider_is_asked_in_the_grey_zone_or_on_failure(first, route, asked, flags):
    second = Counted(3.0)
    decision = scored(depth=[Counted(first), second]).route("A message")
    assert (decision.route, len(second.seen), decision.flags) == (route, asked, flags)


def test_a_doubtful_value_stands_if_the_next_provider_fails():
    decision = scored(depth=[Counted(1.65), Counted(OSError())]).route("A message")
    assert (decision.route, decision.flags) == ("decompose", ("provider_failed",))


def test_the_model_can_stand_anywhere_in_a_chain(router):
    unused = Counted(3.0)
    assert Router(depth=["model", unused]).route(DECOMPOSE) == router.route(DECOMPOSE)
    assert unused.seen == []
    after_a_fault = Router(depth=[Counted(OSError()), "model"]).route(DECOMPOSE)
    assert after_a_fault.complexity == router.route(DECOMPOSE).complexity
    configured = Router(Config(providers={"depth": "model,heuristic", "ambiguity": "heuristic"}))
    assert configured.scorer.trace(DECOMPOSE).raw.depth == router.scorer.trace(DECOMPOSE).raw.depth


def test_slow_providers_run_side_by_side():
    barrier = threading.Barrier(6)

    def meets_the_others(_):
        return barrier.wait(5) * 0

    router = scored(**dict.fromkeys(("scope", "depth", "ambiguity"), meets_the_others))
    assert [decision.flags for decision in router.route_batch(["one", "two"])] == [(), ()]


def test_one_call_waits_once_for_a_provider_that_hangs():
    with released() as release:
        calls = []
        router = scored(
            depth=lambda t: calls.append(t) or release.wait(), providers={"timeout": 0.1}
        )
        history = turns("The pump?", "Which pump do you mean?")
        assert "scorer_failed" in router.route("The left one", history).flags
        assert len(calls) == 1
        batch = router.route_batch([f"Message {n}" for n in range(30)], [history] * 30)
        assert all("scorer_failed" in decision.flags for decision in batch)
        assert len(calls) <= 13


def test_a_provider_that_hangs_holds_only_so_many_threads(monkeypatch):
    monkeypatch.setattr(_calls, "_MAX_HUNG_CALLS", 2)
    with released() as release:
        calls = []
        router = scored(
            depth=lambda t: calls.append(t) or release.wait(), providers={"timeout": 0.1}
        )
        assert {router.route("A message").route for _ in range(5)} == {"retrieve"}
        assert len(calls) == 2


async def an_async_llm(messages):
    return "2"


async def an_async_stream(messages):
    yield "2"


@pytest.mark.parametrize(
    ("llm", "depth"),
    [
        (lambda _: "<think>1 or 3?</think> **2** searches", 2),
        (lambda _: iter(["", "Answer: ", None, "0."]), 0),
        (lambda _: "12", 4),
        (an_async_llm, 2),
        (an_async_stream, 2),
        (Chat(script=Script(other="3")), 3),
        (Model(script=Script(other="3")), 3),
        (lambda _: "It opened in 1964.", None),
        (lambda _: "1964", None),
        (lambda _: None, None),
    ],
)
def test_depth_from_an_llm(llm, depth):
    trace = scored(depth=LLMDepth(llm)).scorer.trace("A message")
    assert trace.flags == ("scorer_failed",) if depth is None else trace.raw.depth == depth


@pytest.mark.parametrize(
    ("signals", "asked"),
    [
        ({"depth": 1}, False),
        ({"depth": 0}, False),
        ({"depth": 1.6, "ambiguity": 1}, False),
        ({"depth": 0.3}, True),
        ({"depth": 1.6}, True),
        ({"ambiguity": 0.85}, True),
    ],
)
def test_the_arbiter_is_asked_in_the_grey_zone_only(signals, asked):
    arbiter = Counted("Direct.\nThere is nothing to retrieve.")
    decision = scored(**signals, parts={"arbiter": arbiter}).route("/quick A message")
    assert len(arbiter.seen) == asked == ("arbitrated" in decision.flags)
    assert decision.route == "direct" or not asked


@pytest.mark.parametrize(
    ("signal", "value", "other_side"),
    [("depth", 0.31, "direct"), ("depth", 1.59, "decompose"), ("ambiguity", 0.79, "clarify")],
)
@pytest.mark.parametrize("is_off", [False, True])
def test_a_route_that_is_switched_off_makes_no_close_call(signal, value, other_side, is_off):
    arbiter, second = Counted("retrieve"), Counted(value)
    router = scored(
        **{signal: [Counted(value), second]},
        routing={"disabled": [other_side] * is_off},
        parts={"arbiter": arbiter},
    )
    assert router.route("A message").route == "retrieve"
    assert len(arbiter.seen) == len(second.seen) == (not is_off)


@pytest.mark.parametrize(
    ("signals", "message", "asked"),
    [({"depth": 0.3}, "yes please", "Shall I look it up?"), ({"ambiguity": 0.8}, "Left", "Which?")],
)
def test_nor_does_a_route_that_the_conversation_rules_out(signals, message, asked):
    arbiter = Counted("retrieve")
    decision = scored(**signals, parts={"arbiter": arbiter}).route(message, turns("Pump?", asked))
    assert (decision.route, arbiter.seen) == ("retrieve", [])


@pytest.mark.parametrize("part", ["arbiter", "selector"])
def test_a_batch_waits_once_for_an_arbiter_or_a_selector_that_hangs(part):
    with released() as release:
        calls = []
        parts = {part: lambda *given: calls.append(given) or release.wait(), "sources": SOURCES}
        router = scored(depth=1.55, providers={"timeout": 0.3}, parts=parts)
        for decision in router.route_batch(["One", "Two", "Three"]):
            assert f"{part}_failed" in decision.flags
        assert len(calls) == 1


@pytest.mark.parametrize("reply", [OSError(), "", "Paris", "direct or clarify", "not direct", 7])
def test_an_arbiter_s_error_or_unreadable_reply_means_retrieve_and_a_warning(reply, caplog):
    decision = scored(depth=0.25, parts={"arbiter": Counted(reply)}).route("A message")
    assert (decision.route, decision.flags) == ("retrieve", ("arbiter_failed",))
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_the_arbiter_can_t_ask_back_twice():
    router = scored(depth=1.6, parts={"arbiter": Counted("clarify")})
    assert router.route("The left one", turns("The pump?", "Which one?")).route == "retrieve"


def test_the_cache_is_bounded_expires_and_holds_no_text():
    depth, arbiter = Counted(1.6), Counted("retrieve")
    router = scored(depth=depth, cache={"size": 4, "ttl": 60}, parts={"arbiter": arbiter})
    assert router.route("A secret") == router.route("A secret")
    assert (len(depth.seen), len(arbiter.seen)) == (1, 1)

    cache = engine_of(router).gateway.cache._results
    assert "secret" not in repr(list(cache.items()))
    cache.expire(cache.timer() + 61)
    router.route("A secret")
    assert len(depth.seen) == 2
    router.route_batch([f"Message {n}" for n in range(9)])
    assert len(cache) == 4


def test_a_failure_is_not_cached():
    depth = Counted(OSError())
    router = scored(depth=depth, cache={"size": 9})
    assert router.route("A message").flags == ("scorer_failed",)
    depth.result = 1.0
    assert router.route("A message").flags == ()


def test_threads_agree_with_one_thread_through_a_small_cache(router):
    cached = pickle.loads(pickle.dumps(Router(Config(cache={"size": 2}))))
    messages = [*MESSAGES.values(), f"/think {RETRIEVE}", DIRECT] * 20
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(cached.route, messages)) == list(map(router.route, messages))


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"depth": []}, "empty list"),
        ({"depth": ["modle"]}, '"model", "heuristic"'),
        ({"scope": "embedder"}, "needs embedder="),
        ({"arbiter": "gpt"}, "arbiter= takes a function"),
        ({"redact": an_async_llm}, "redact= takes a plain function"),
    ],
)
def test_a_bad_part_is_refused_at_once(parts, said):
    with pytest.raises(LagRouterError, match=said):
        Router(**parts)


def test_a_provider_that_hangs_does_not_shut_out_its_namesake(monkeypatch):
    monkeypatch.setattr(_calls, "_MAX_HUNG_CALLS", 1)
    with released() as release:
        router = scored(depth=[lambda _: release.wait(), lambda _: 3], providers={"timeout": 0.5})
        assert {router.route("A message").flags for _ in range(3)} == {("provider_failed",)}


def test_a_busy_provider_is_not_taken_for_one_that_hangs(monkeypatch):
    monkeypatch.setattr(_calls, "_MAX_HUNG_CALLS", 1)
    together = threading.Barrier(3, timeout=5)
    decisions = scored(depth=lambda _: together.wait()).route_batch(["One", "Two", "Three"])
    assert {decision.flags for decision in decisions} == {()}
