"""`ask` goes on, or says what failed, whatever an OpenAI-protocol server sends."""

import json

import pytest

from lag_router import LagRouterError, Pipeline
from lag_router._cli.server import Server
from scripted import DIRECT, Search, loopback

HELLO = {"choices": [{"delta": {"content": "Hello"}}]}


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def stream(*chunks):
    lines = (chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks)
    return 200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines)


def ask(respond):
    with loopback(respond) as url:
        return Pipeline(Server(url, "named"), Search()).ask(DIRECT)


def test_chunks_without_text_are_passed_over_or_give_their_counts():
    ending = {"choices": [{"finish_reason": "length", "delta": None}]}
    counts = {"choices": [], "usage": {"prompt_tokens": 31, "completion_tokens": 2}}
    answer = ask(lambda *_: stream({"choices": [{"index": 0}]}, {}, HELLO, ending, counts))
    usage = answer.usage
    assert (answer.text, answer.flags) == ("Hello", ("reply_cut_short",))
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (31, 2, False)


def test_a_malformed_line_is_named():
    with pytest.raises(LagRouterError, match="not JSON"):
        ask(lambda *_: stream(HELLO, '{"choices": ['))


def test_an_option_that_the_server_rejects_is_left_out():
    def respond(_, body):
        for name in {"temperature", "stream_options"} & body.keys():
            error = {"message": f"It does not support parameters: ['{name}']", "param": None}
            return 400, "application/json", json.dumps({"error": error})
        return stream(HELLO)

    answer = ask(respond)
    assert (answer.text, answer.usage.llm_calls, answer.usage.estimated) == ("Hello", 1, True)
