"""Threads, tasks, streams and clocks. Events and barriers prove the order; nothing is timed."""

import asyncio
import contextvars
import os
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lag_router import Passage, Pipeline
from scripted import (
    CHAIN,
    DECOMPOSE,
    DIRECT,
    FINAL,
    RETRIEVE,
    Script,
    Search,
    always_new,
    router_with,
)

THREE = "1. What is part A?\n2. What is part B?\n3. What is part C?"


@pytest.fixture(params=["sync", "async"])
def ask(request):
    if request.param == "sync":
        return lambda pipeline, *given: pipeline.ask(*given)
    return lambda pipeline, *given: asyncio.run(pipeline.aask(*given))


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda *_: released.wait(60) and []
    released.set()


def made_async(function):
    async def call(*arguments):
        await asyncio.sleep(0)
        return function(*arguments)

    return call


def test_independent_steps_run_side_by_side_and_come_back_in_order(ask):
    together = threading.Barrier(3, timeout=30)
    search = Search(lambda q: [f"{q} {together.wait() if 'part' in q else ''}"])
    answer = ask(Pipeline(Script(plan=THREE), search), DECOMPOSE)
    assert ([step.question[-2] for step in answer.steps], answer.halt) == (["A", "B", "C"], "done")


def test_the_message_is_searched_while_the_plan_is_made(ask):
    together = threading.Barrier(2, timeout=30)
    pipeline = Pipeline(
        Script(), Search(lambda _: [str(together.wait())]), planner=lambda _: together.wait() and []
    )
    assert ask(pipeline, DECOMPOSE).flags == ("no_plan",)


def test_a_lone_sync_call_runs_inline():
    search = Search(lambda _: [threading.current_thread().name])
    assert Pipeline(Script(), search).ask(RETRIEVE).sources[0].text == "MainThread"


@pytest.mark.parametrize("wrap", [lambda f: f, made_async, lambda f: lambda *a: made_async(f)(*a)])
def test_any_function_may_be_async_and_sees_the_callers_context(ask, wrap):
    tenant = contextvars.ContextVar("tenant")
    tenant.set("acme")
    search = Search(lambda question: [f"{tenant.get()} {question}"])
    answer = ask(Pipeline(wrap(Script(plan=THREE)), wrap(search)), DECOMPOSE)
    assert [passage.text[:4] for passage in answer.sources] == ["acme"] * 4


async def test_a_sync_ask_with_async_parts_works_inside_a_running_loop():
    assert Pipeline(made_async(Script()), made_async(Search())).ask(DECOMPOSE).text == FINAL


def test_an_async_part_may_itself_use_a_sync_pipeline():
    async def nested(question):
        return Pipeline(retriever=made_async(Search())).gather(question).sources

    outer = Pipeline(retriever=nested, router=router_with(halting={"timeout": 30}))
    assert len(outer.gather(RETRIEVE).sources) == 1


@pytest.mark.parametrize("timeout", [None, 60])
async def test_progress_comes_first_and_tokens_as_they_are_made(timeout):
    script, made = Script(), []

    def llm(messages):
        for token in script.tokens(messages):
            made.append(token)
            yield token

    async def async_llm(messages):
        for token in llm(messages):
            yield token

    for model in (llm, async_llm):
        pipeline = Pipeline(model, Search(), router=router_with(halting={"timeout": timeout}))
        synced = [(event, made[-1:]) for event in pipeline.stream(DECOMPOSE)]
        awaited = [(event, made[-1:]) async for event in pipeline.astream(DECOMPOSE)]
        for seen in (synced, awaited):
            kinds = ["decision", "plan", "step", "step", "evidence", *["token"] * 5, "answer"]
            assert [event.kind for event, _ in seen] == kinds
            assert all([event.value] == last for event, last in seen if event.kind == "token")
            assert seen[-1][0].value.text == FINAL


@pytest.mark.parametrize("is_async", [False, True])
def test_a_search_that_times_out_gives_a_flagged_answer_without_context(ask, hang, is_async):
    retriever = (lambda _: asyncio.sleep(60)) if is_async else hang
    llm = Script()
    answer = ask(Pipeline(llm, retriever, router=router_with(halting={"timeout": 1})), RETRIEVE)
    assert (answer.text, answer.sources, answer.flags) == (FINAL, (), ("search_timeout",))
    assert (answer.halt, llm.purposes) == ("error", ["search_failed"])


def test_at_the_deadline_it_answers_from_what_it_holds(ask, hang):
    search = Search(lambda question: hang() if "Brevanta" in question else [question])
    router = router_with(halting={"deadline": 2}).load()
    answer = ask(Pipeline(Script(), search, router=router), DECOMPOSE)
    assert (answer.text, answer.halt, answer.steps[0].answer) == (FINAL, "deadline", "Brevanta")


def test_an_llm_that_stalls_mid_stream_times_out(ask, hang):
    def llm(_):
        yield "Well, "
        hang()

    with pytest.raises(TimeoutError, match=r"halting\.timeout"):
        ask(Pipeline(llm, Search(), router=router_with(halting={"timeout": 0.2})), DIRECT)


def test_a_hung_call_does_not_hold_the_process():
    code = """
import asyncio, time
from lag_router import Config, Pipeline, Router
router = Router(Config(halting={"timeout": 0.1}))
pipeline = Pipeline(retriever=lambda _: time.sleep(3600), router=router)
pipeline.gather("x", force="decompose")
asyncio.run(pipeline.agather("x", force="decompose"))
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


async def test_cancelling_stops_the_steps():
    started, cancelled, llm = asyncio.Barrier(4), asyncio.Barrier(4), Script(plan=THREE)

    async def search(question):
        if "part" in question:
            try:
                await started.wait()
                await asyncio.sleep(60)
            finally:
                await cancelled.wait()
        return [question]

    task = asyncio.create_task(Pipeline(llm, search).aask(DECOMPOSE))
    await started.wait()
    task.cancel()
    await asyncio.wait_for(cancelled.wait(), 30)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert llm.purposes == ["plan"]


def test_closing_a_stream_stops_the_steps():
    search = Search()
    events = Pipeline(Script(), search).stream(DECOMPOSE)
    next(event for event in events if event.kind == "step")
    events.close()
    assert "Who founded Brevanta?" not in search.questions


def test_a_frameworks_control_flow_passes_through(ask):
    from langgraph.errors import GraphInterrupt

    def search(question):
        if "part B" in question:
            raise GraphInterrupt
        return [question]

    with pytest.raises(GraphInterrupt):
        ask(Pipeline(Script(plan=THREE), search), DECOMPOSE)


def test_an_exhausted_iterator_is_a_fault_and_no_hang(ask):
    answer = ask(Pipeline(Script(), Search(), reader=lambda *_: next(iter(()))), DECOMPOSE)
    assert answer.flags == ("reader_failed",)


STEPS = ["Who is A?", "Who is #1?", "Is #2 by #3?", "Who is he?", "#9", "", DECOMPOSE]
STEPS += ["Who owns the firm that made #1?", "Where is the maker of the pump of B based?"]
faults = st.sampled_from([ValueError("x"), TimeoutError(), None, 7, "text", [None], {"a": 1}])
plans = st.lists(st.sampled_from(STEPS) | st.text(max_size=8), max_size=9)
found = st.lists(st.sampled_from("abcdefgh").map(Passage), max_size=3)


def either(good):
    return st.lists(st.one_of(good, good, good, faults), min_size=1, max_size=5)


@settings(max_examples=200)
@given(either(plans), either(found), either(st.text(max_size=5)), st.integers(1, 6))
def test_whatever_its_parts_do_the_loop_ends_within_t_max_alike_in_both_drivers(
    plans, found, answers, t_max
):
    def replying(replies, log):
        def call(question, *_):
            log.append(question)
            reply = replies[sum(map(ord, question)) % len(replies)]
            if isinstance(reply, Exception):
                raise reply
            return reply

        return call

    def outcome(ask):
        searches = []
        pipeline = Pipeline(
            Script(),
            replying(found, searches),
            planner=replying(plans, []),
            reader=replying(answers, []),
            router=router_with(halting={"t_max": t_max}),
        )
        try:
            result = ask(pipeline)
            assert len(result.steps) <= t_max
        except (
            ValueError,
            TypeError,
            TimeoutError,
        ) as error:  # the retriever's own, if no search worked
            result = repr(error)
        assert len(searches) <= t_max + 1
        return result, sorted(searches)

    assert outcome(lambda p: p.ask(DECOMPOSE)) == outcome(lambda p: asyncio.run(p.aask(DECOMPOSE)))


async def test_saturation_is_worked_out_off_the_event_loop():
    threads = set()

    class Number:
        def __float__(self):
            threads.add(threading.current_thread())
            return 1.0

    def embedder(texts):
        return [[Number()]] * len(texts)

    answer = await Pipeline(Script(plan=CHAIN), always_new(), embedder=embedder).aask(DECOMPOSE)
    assert (answer.halt, threading.current_thread() in threads) == ("saturated", False)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows can't fork")
def test_a_child_forked_while_other_threads_load_and_route_can_route():
    code = """
import os, signal, threading
from lag_router import Config, Router
from lag_router._scoring import loading

router, opening, really_open = Router(Config(cache={"size": 4})), threading.Event(), loading._open
loading._open = lambda folder: opening.set() or really_open(folder)

def keep_routing():
    for number in range(10**9):
        router.route(f"What does part {number} cost?")

for _ in range(2):
    threading.Thread(target=keep_routing, daemon=True).start()
opening.wait()
failed = 0
for _ in range(10):
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(router.route("What is the brew boiler pressure?").route != "retrieve")
    failed += os.wait()[1]
os._exit(bool(failed))
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
