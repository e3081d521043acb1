"""The real LangSmith client, which only ever talks to a server on loopback here."""

import json
import uuid
from contextlib import contextmanager
from functools import partial
from urllib.parse import parse_qs, urlsplit

import langsmith
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage
from langsmith.schemas import Example

from for_langchain import Chat, Store
from lag_router import LagRouterError, Pipeline, Router
from lag_router.tuning import evaluate, halt_evaluator, read, route_evaluator
from langchain_lag_router import LagChain
from pages import blocks
from places import ROOT
from scripted import DECOMPOSE, MESSAGES, RETRIEVE, Script, Search, loopback

ID, WHEN, KEY = str(uuid.UUID(int=1)), "2026-01-01T00:00:00Z", "lsv2_secret"
EXAMPLES = [
    {"id": str(uuid.UUID(int=n)), "dataset_id": ID, "created_at": WHEN}
    | {"inputs": {"question": text}, "outputs": {"route": route}}
    for n, (route, text) in enumerate([*MESSAGES.items()] * 30)
]
CHAT = [HumanMessage("Tell me about Pro"), AIMessage("It is our top plan."), HumanMessage("Price?")]
INPUTS = [{"input": RETRIEVE}, {"messages": [dumpd(CHAT)]}, {"job": "reindex"}]
RUNS = [
    {"id": str(uuid.UUID(int=n)), "trace_id": ID, "name": "app", "run_type": "chain"}
    | {"start_time": WHEN, "inputs": inputs, "outputs": {"route": "direct"}}
    for n, inputs in enumerate(INPUTS)
]


def respond(path, body):
    url = urlsplit(path)
    query = {name: values[0] for name, values in parse_qs(url.query).items()}
    named = {"id": ID, "name": "mine", "created_at": WHEN, "start_time": WHEN, "tenant_id": ID}
    found = [named | {"reference_dataset_id": None}] if query.get("name") == "mine" else []
    page = int(body.get("cursor", 0))
    reply = {
        "/datasets": found,
        "/sessions": found,
        "/examples": EXAMPLES[int(query.get("offset", 0)) :][:100],
        "/api/v2/runs/query": {
            "items": RUNS[page : page + 2],
            "next_cursor": None if page else "2",
        },
        "/runs/query": {"runs": RUNS},
    }
    return 200, "application/json", json.dumps(reply.get(url.path, {}))


@pytest.fixture
def server(monkeypatch):
    @contextmanager
    def serve(respond=respond):
        with loopback(respond) as url:
            monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
            monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            langsmith.utils.get_env_var.cache_clear()
            assert langsmith.utils.get_api_url(None) == url
            yield url

    yield serve
    langsmith.utils.get_env_var.cache_clear()


def test_a_dataset_is_read_page_by_page(server):
    with server():
        report = evaluate("langsmith:dataset/mine")
    assert (report.labelled, report.accuracy) == (120, 1.0)


@pytest.mark.parametrize("lacks", ["/runs/query", "/api/v2/runs/query"])
async def test_a_projects_runs_are_unlabelled_rows_with_their_history(server, lacks):
    def one_api(path, body):
        return (404, "application/json", "{}") if path == lacks else respond(path, body)

    with server(one_api), pytest.warns(UserWarning, match="1 of 3 runs hold no message"):
        rows = list(read("langsmith:project/mine"))
    assert [(row.text, row.route, len(row.history)) for row in rows] == [
        (RETRIEVE, None, 0),
        ("Price?", None, 2),
    ]


def test_a_refusal_is_explained_without_the_key(server):
    with server(), pytest.raises(LagRouterError, match="Check the name"):
        list(read("langsmith:dataset/absent"))
    refuse = server(lambda *_: (401, "application/json", json.dumps({"detail": KEY})))
    with refuse, pytest.raises(LagRouterError, match="LANGSMITH_API_KEY") as refused:
        list(read("langsmith:project/mine"))
    assert KEY not in str(refused.value)


def crash(inputs):
    raise RuntimeError


TARGETS = {
    "chain": (lambda: LagChain(llm=Chat(), retriever=Store()), [1, 0], [1, 0]),
    "answer": (lambda: lambda i: Pipeline(Script(), Search()).ask(i["question"]), [1, 0], [1, 0]),
    "decision": (lambda: lambda i: Router().route(i["question"]).to_dict(), [1, 0], [0, 0]),
    "crash": (lambda: crash, [0, 0], [0, 0]),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_evaluators_score_a_target_in_langsmith(server, name):
    target, routes, halts = TARGETS[name]
    wanted = {DECOMPOSE: {"route": "decompose"}, RETRIEVE: {"Label": "Direct", "halt": "t_max"}}
    examples = [
        Example(id=uuid.uuid4(), dataset_id=ID, inputs={"question": text}, outputs=outputs)
        for text, outputs in wanted.items()
    ]
    with server() as url, langsmith.tracing_context(enabled=False):
        results = langsmith.evaluate(
            target(),
            data=examples,
            evaluators=[route_evaluator, halt_evaluator],
            client=langsmith.Client(api_url=url, auto_batch_tracing=False),
            upload_results=False,
        )
        scores = [{r.key: r.score for r in row["evaluation_results"]["results"]} for row in results]
    assert scores == [{"route": r, "halt": h} for r, h in zip(routes, halts, strict=True)]


def test_the_manuals_example_runs(server, monkeypatch):
    (block,) = blocks(ROOT / "docs" / "tuning.md", "py")
    names = {"chain": LagChain(llm=Chat(), retriever=Store()), "dataset": [Example(**EXAMPLES[0])]}
    with server() as url, langsmith.tracing_context(enabled=False):
        client = langsmith.Client(api_url=url, auto_batch_tracing=False)
        here = partial(langsmith.evaluate, client=client, upload_results=False)
        monkeypatch.setattr(langsmith, "evaluate", here)
        exec(block, names)
        (row,) = names["results"]
    assert [result.score for result in row["evaluation_results"]["results"]] == [1, 1]
