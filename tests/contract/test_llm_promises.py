"""What docs/promises.md says of replies, prompts, the deadline and usage, at every entry point."""

import re
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from answerers import ANSWERING, CONVERSING, INPUT_TOKENS, OUTPUT_TOKENS, Sent, histories
from lag_router import Config, LLMDepth, Router, Source, _calls
from scripted import (
    DECOMPOSE,
    DIRECT,
    FINAL,
    MESSAGES,
    PLAN,
    RETRIEVE,
    THINKING,
    Script,
    Search,
    turns,
)

GOLD = turns("What does the Gold plan cover?", "Dental and optical care.")
ALWAYS_SEARCHES = {"disabled": ["direct", "clarify"]}

everywhere = pytest.mark.parametrize(("entry", "method"), ANSWERING)
in_conversation = pytest.mark.parametrize(("entry", "method"), CONVERSING)
a_few = settings(max_examples=4)


@pytest.fixture
def hang():
    released, calls = threading.Event(), []

    def wait(*_):
        calls.append(1)
        released.wait()
        return []

    wait.calls = calls
    yield wait
    released.set()


@everywhere
@a_few
@given(form=st.sampled_from(THINKING))
def test_thinking_is_never_searched_chained_or_shown(entry, method, router, form):
    thought, search = form.format("1. Is it SECRET?\n2. Or SECRET?"), Search()
    script = Script(plan=thought + PLAN, read=f"{thought}Brevanta", answer=thought + FINAL)
    assert entry(method, script, search, router, DECOMPOSE, []).text == FINAL
    assert search.questions == [DECOMPOSE, "Who makes the Atlas-7?", "Who founded Brevanta?"]
    assert "SECRET" not in str(script.calls)


@pytest.mark.parametrize("form", THINKING)
def test_the_arbiter_and_llm_depth_are_read_without_their_thinking(form):
    thought = form.format("3? retrieve?")
    router = Router(Config(grey={"decompose": 1}), arbiter=lambda _: iter(f"{thought}direct"))
    assert router.route(RETRIEVE).route == "direct"
    assert LLMDepth(lambda _: f"{thought}1")(RETRIEVE) == 1


GOOD = "How much does the Gold plan cost?"
REWRITES = [
    *(form.format(GOOD) for form in ("{}", "Sure!\n{}", "```text\n{}\n```", '{{\n"q": "{}"\n}}')),
    *("Sure!", "{", "", "It is $20 a month.", "I'm sorry, I can't help.", GOLD[0]["content"]),
    Sent(None, refusal="No."),
]


@in_conversation
@a_few
@given(rewrite=st.sampled_from(REWRITES) | st.text(max_size=30))
def test_whatever_the_rewrite_says_a_search_holds_the_persons_words(entry, method, rewrite):
    search, router = Search(), Router(Config(routing=ALWAYS_SEARCHES))
    entry(method, Script(rewrite=rewrite), search, router, "Does it cover D2740-B?", GOLD)
    assert any("cover" in query and "D2740-B" in query for query in search.questions)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_follow_up_keeps_its_subject_too(rewrite):
    router = Router(Config(reasoning={"rewrite": True}))
    (entry, method), search = CONVERSING[0], Search()
    entry(method, Script(rewrite=rewrite), search, router, "How much does it cost?", GOLD)
    (query,) = search.questions
    assert query == GOOD if GOOD in str(rewrite) else "Gold plan" in query and "cost" in query


@everywhere
@a_few
@given(plan=st.sampled_from(["1. Who?\n2. Why?", "Sorry.", '["x"']) | st.text(max_size=30))
def test_whatever_the_plan_says_the_message_is_searched(entry, method, router, plan):
    entry(method, Script(plan=plan), search := Search(), router, DECOMPOSE, [])
    assert DECOMPOSE in search.questions


@in_conversation
@settings(max_examples=10)
@given(
    histories,
    st.sampled_from([*MESSAGES.values(), "make it shorter"]),
    st.sampled_from([None, 900]),
)
def test_strict_templates_accept_every_prompt(entry, method, history, message, tokens):
    script = Script()
    router = Router(Config(envelope={"tokens": tokens}, grey={"decompose": 1}), arbiter=script)
    entry(method, script, Search(), router, message, history)
    for _, prompt in script.calls:
        # Gemma 3 and Mistral take one system turn, then raise unless the user has every other one.
        assert re.fullmatch("s?(ua)*u", "".join(turn["role"][0] for turn in prompt))
        assert all(turn["content"] for turn in prompt)
        assert not any("[2]" in turn["content"] for turn in prompt if turn["role"] == "assistant")


FAULTS = [
    (Sent(""), "", "reply_empty"),
    (Sent(None), "", "reply_empty"),
    (Sent("<think>Well,"), "", "reply_empty"),
    (Sent(None, refusal="I can't help."), "I can't help.", "reply_refused"),
    (Sent("It is", "content_filter"), "It is", "reply_filtered"),
    (Sent("It is", "length"), "It is", "reply_cut_short"),
]


@everywhere
@settings(max_examples=len(FAULTS))
@given(fault=st.sampled_from(FAULTS))
def test_a_reply_that_is_not_whole_is_flagged(entry, method, router, fault):
    sent, text, flag = fault
    assert entry(method, Script(direct=sent), Search(), router, DIRECT, [])[:2] == (text, (flag,))


@everywhere
@settings(max_examples=3)
@given(part=st.sampled_from(["embedder", "depth", "arbiter", "redact"]))
def test_the_deadline_bounds_routing_too(entry, method, router, part):
    """Nothing but the deadline would end these waits."""
    released = threading.Event()
    config = Config(halting={"deadline": 0.05}, providers={"timeout": 1e5}, grey={"decompose": 1})
    sources = [Source("manual", "Boilers."), Source("web", "News.")]
    parts = {"arbiter": lambda _: "retrieve", part: lambda _: released.wait()}
    try:
        slow = Router(config, sources=sources, **parts)
        outcome = entry(method, Script(), Search(), slow, RETRIEVE, [])
    finally:
        released.set()
    assert outcome.text == FINAL
    assert any(flag.endswith(("_timeout", "_failed")) for flag in outcome.flags)


@pytest.mark.parametrize(
    ("entry", "method"),
    # LangChain gives a sync retriever to the event loop's own executor, which has its own cap.
    [(e, m) for e, m in ANSWERING if m[0] != "a" or e.__name__ not in ("chain", "graph")],
)
def test_hung_searches_are_capped(entry, method, hang, monkeypatch):
    monkeypatch.setattr(_calls, "_MAX_HUNG_CALLS", 1)
    router = Router(Config(halting={"timeout": 0.5})).load()
    for _ in range(3):
        assert entry(method, Script(), hang, router, RETRIEVE, []).flags == ("search_timeout",)
    assert len(hang.calls) == 1


@everywhere
@a_few
@given(message=st.sampled_from([*MESSAGES.values()]))
def test_usage_is_what_the_provider_counted(entry, method, router, message):
    usage = entry(method, script := Script(), Search(), router, message, []).usage
    calls = len(script.calls)
    assert (usage["llm_calls"], usage["estimated"], usage["seconds"] > 0) == (calls, False, True)
    assert (usage["input_tokens"], usage["output_tokens"]) == (
        calls * INPUT_TOKENS,
        calls * OUTPUT_TOKENS,
    )


@in_conversation
def test_usage_takes_in_the_arbiter_and_the_rewrite_and_marks_an_estimate(entry, method):
    script = Script(other="retrieve", rewrite="How long is the warranty?")
    router = Router(Config(grey={"decompose": 1}, reasoning={"rewrite": True}), arbiter=script)
    usage = entry(method, script, Search(), router, "How much does it cost?", GOLD).usage
    assert (script.purposes[0], "rewrite" in script.purposes) == ("other", True)
    assert (usage["llm_calls"], usage["estimated"]) == (len(script.calls), True)
    assert usage["input_tokens"] > 2 * INPUT_TOKENS
