"""What the loop does on each route, and when it halts."""

import json
from unittest.mock import Mock

import pytest

from lag_router import LagRouterError, Passage, Pipeline
from scripted import (
    CHAIN,
    DECOMPOSE,
    DIRECT,
    FINAL,
    RETRIEVE,
    Script,
    Search,
    always_new,
    always_same,
    router_with,
    turns,
)

WARRANTY = turns("What does the warranty cover?", "It covers the boilers and the pump.")
BRIDGE = "Who owns the firm that supplies the pump of the Atlas-7?"


def ask(search=None, *, llm=None, settings=None, **parts):
    router = router_with(**settings or {})
    return Pipeline(llm or Script(), search or Search(), router=router, **parts).ask(DECOMPOSE)


def planner(**plans):
    plans = {DECOMPOSE: plans.pop("top"), **plans}
    return lambda question: plans.get(question, [])


def test_direct_and_retrieve_cost_one_call():
    for message, purposes, questions in [
        (DIRECT, ["direct"], []),
        (RETRIEVE, ["answer"], [RETRIEVE]),
    ]:
        llm, search = Script(), Search()
        answer = Pipeline(llm, search).ask(message)
        assert (answer.text, answer.halt, answer.partial) == (FINAL, "done", False)
        assert (llm.purposes, search.questions) == (purposes, questions)


def test_answers_are_chained_and_sources_numbered_for_citing():
    llm = Script()
    answer = ask(llm=llm)
    assert [(step.question, step.answer) for step in answer.steps] == [
        ("Who makes the Atlas-7?", "Brevanta"),
        ("Who founded Brevanta?", "the Molo Guild"),
    ]
    assert (answer.halt, answer.flags, len(answer.sources)) == ("done", (), 2)
    assert all(f"[{n}] {p.text}" in llm.last_prompt for n, p in enumerate(answer.sources, 1))
    assert json.loads(json.dumps(answer.to_dict()))["steps"][1]["answer"] == "the Molo Guild"


def test_gather_writes_nothing_and_only_llm_writes_for_the_user():
    llm, step_llm = Script(), Script()
    pipeline = Pipeline(llm, Search(), step_llm=step_llm)
    assert (pipeline.gather(DECOMPOSE).text, llm.purposes) == ("", [])
    assert step_llm.purposes == ["plan", "read", "read"]
    assert (pipeline.ask(DECOMPOSE).text, llm.purposes) == (FINAL, ["answer"])


def test_with_no_evidence_the_answer_says_so():
    llm = Script()
    answer = ask(Search(lambda _: []), llm=llm)
    assert (answer.halt, answer.partial, llm.purposes) == ("no_evidence", True, ["plan"])
    assert "found nothing" in answer.text


@pytest.mark.parametrize(("gamma", "steps", "halt"), [(0.9, 2, "saturated"), (1, 4, "done")])
def test_the_same_passages_saturate_a_chain(gamma, steps, halt):
    answer = ask(always_same(), llm=Script(plan=CHAIN), settings={"halting": {"gamma": gamma}})
    assert (len(answer.steps), answer.halt) == (steps, halt)
    assert all(step.answer for step in answer.steps)


def test_one_passage_may_answer_two_steps():
    assert ask(always_same()).halt == "done"


def test_one_new_passage_keeps_a_chain_going():
    search = Search(lambda question: ["old news", f"note {abs(hash(question))}"])
    assert ask(search, llm=Script(plan=CHAIN)).halt == "done"


def test_near_copies_saturate_by_token_counts_or_by_an_embedder():
    copies = Search(lambda question: [f"{' '.join('abcdefghijklmnopqrstuvwxyz')} {len(question)}"])
    assert ask(copies, llm=Script(plan=CHAIN)).halt == "saturated"
    alike = ask(always_new(), llm=Script(plan=CHAIN), embedder=lambda texts: [[1, 2]] * len(texts))
    assert alike.halt == "saturated"
    broken = ask(always_new(), llm=Script(plan=CHAIN), embedder=lambda texts: [])
    assert (broken.halt, broken.flags) == ("done", ("embedder_failed",))


@pytest.mark.parametrize("t_max", [1, 5])
def test_t_max_bounds_a_plan_of_forty_steps(t_max):
    search, plan = always_new(), "\n".join(f"{n}. What is part {n}?" for n in range(1, 41))
    answer = ask(search, llm=Script(plan=plan), settings={"halting": {"t_max": t_max}})
    assert (answer.halt, answer.partial, len(search.questions)) == ("t_max", True, t_max + 1)
    assert [step.question for step in answer.steps] == [
        f"What is part {n + 1}?" for n in range(t_max)
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "UNKNOWN",
        "unknown.",
        "",
        "The passages do not say who.",
        "UNKNOWN. They are about pumps.",
        "The answer is UNKNOWN",
        "There is no information about that.",
        "I cannot determine that.",
    ],
)
def test_a_needed_step_without_an_answer_halts(reply):
    answer = ask(llm=Script(read=reply))
    assert (answer.halt, [step.answer for step in answer.steps]) == ("unanswerable", [None])
    assert answer.text == FINAL


@pytest.mark.parametrize(
    "reply",
    [
        "nonexempt",
        "None of the pumps",
        "No",
        "Unknown Pleasures",
        "No, the document does not need a seal",
    ],
)
def test_an_answer_is_not_a_signal_to_stop(reply):
    answer = ask(always_new(), llm=Script(read=reply))
    assert (answer.halt, answer.steps[1].question) == ("done", f"Who founded {reply}?")


def test_a_citation_is_not_chained():
    assert ask(llm=Script(read="Brevanta [1].")).steps[1].question == "Who founded Brevanta?"


def test_a_loaded_step_is_split_again_and_its_answer_passed_on():
    parts = ["Who supplies the pump?", "Who owns #1?"]
    plans = planner(top=[BRIDGE, "Where is #1 based?"], **{BRIDGE: parts})
    answer = ask(
        always_new(), planner=plans, reader=lambda question, _: question.split()[1].title()
    )
    questions = [step.question for step in answer.steps]
    assert questions == ["Who supplies the pump?", "Who owns Supplies?", "Where is Owns based?"]
    assert answer.halt == "done"


def test_side_by_side_parts_are_read_together():
    plans = planner(top=[BRIDGE, "Where is #1 based?"], **{BRIDGE: ["Who is A?", "Who is B?"]})
    answer = ask(always_new(), planner=plans, reader=lambda _, passages: f"Reader{len(passages)}")
    assert answer.steps[-1].question == "Where is Reader2 based?"


@pytest.mark.parametrize(
    ("parts", "settings"),
    [
        (["Who is A?", "Who is B?", "Who is C?"], {"halting": {"t_max": 3}}),
        (["Who is A?", "Who is B?"], {"halting": {"t_max": 2}}),
        ([BRIDGE], {}),
        (None, {}),
    ],
)
def test_a_step_that_cannot_be_split_is_searched_as_it_is(parts, settings):
    plans = planner(top=[BRIDGE, "Where is #1 based?"], **{BRIDGE: parts})
    answer = ask(always_new(), planner=plans, settings=settings)
    assert (answer.steps[0].question, answer.halt) == (BRIDGE, "done")


def fails_on(word):
    def find(question):
        if word in question:
            raise ConnectionError("down")
        return [question]

    return Search(find)


def test_a_failed_step_gives_a_flagged_partial_answer():
    for answer, flag in [
        (ask(fails_on("Brevanta")), "search_failed"),
        (ask(llm=Script(read=ValueError())), "reader_failed"),
    ]:
        assert (answer.text, answer.halt, answer.flags) == (FINAL, "error", (flag,))


def test_a_failed_planner_becomes_one_retrieval():
    answer = ask(llm=Script(plan=ValueError()))
    assert (answer.text, answer.steps, answer.flags) == (FINAL, (), ("no_plan", "planner_failed"))


def test_when_no_answer_can_be_made_the_original_exception_propagates():
    for message in (RETRIEVE, DECOMPOSE):
        with pytest.raises(ConnectionError, match="down"):
            Pipeline(Script(), fails_on("")).ask(message)
        with pytest.raises(TimeoutError):
            Pipeline(Script(), Search(Mock(side_effect=TimeoutError))).ask(message)
        with pytest.raises(KeyError):
            Pipeline(Script(answer=KeyError()), Search()).ask(message)


def test_where_rewriting_is_on_only_a_follow_up_is_rewritten():
    llm, search = Script(), Search()
    pipeline = Pipeline(llm, search, router=router_with(reasoning={"rewrite": True}))
    pipeline.ask("How long is it?", WARRANTY)
    pipeline.ask(RETRIEVE, WARRANTY)
    assert llm.purposes == ["rewrite", "answer", "answer"]
    assert search.questions == ["How long is the warranty?", RETRIEVE]


def test_a_failed_rewrite_still_searches_for_the_topic():
    router = router_with(reasoning={"rewrite": True})
    answer = Pipeline(Script(rewrite=OSError()), Search(), router=router).ask(
        "How long is it?", WARRANTY, "retrieve"
    )
    assert (answer.sources[0].text, answer.flags) == (
        "The warranty lasts two years.",
        ("rewrite_failed",),
    )


def test_yes_searches_for_what_was_offered():
    search = Search()
    offer = turns("The group head leaks.", "Check the bolts. Shall I look up the torque values?")
    Pipeline(retriever=search).gather("yes please", offer)
    assert "torque values" in search.questions[0]


def test_marks_in_a_question_or_a_passage_stay_text():
    odd, llm = r"{braces} {0} #1 \1 %s", Script()
    Pipeline(llm, Search(lambda _: [odd])).ask(f"What is {odd}?", force="retrieve")
    assert llm.last_prompt.count(odd) == 2


@pytest.mark.parametrize("route", ["direct", "retrieve", "decompose", "clarify"])
def test_everything_is_cut_to_its_budget(route):
    llm = Script(plan=CHAIN, read="x" * 50_000)
    search = Search(lambda question: [f"{n} {question} " + "word " * 9000 for n in range(50)])
    history = [{"role": "system", "content": "Be kind."}, *turns(*["a long turn " * 500] * 500)]
    answer = Pipeline(llm, search).ask("log line\n" * 25_000 + "Why is it so?", history, route)
    assert "message_trimmed" in answer.flags
    assert all(len(question) <= 1000 for question in search.questions)
    assert max(sum(len(turn["content"]) for turn in turns) for _, turns in llm.calls) < 26_000
    assert "Why is it so?" in llm.last_prompt
    assert route == "clarify" or "Be kind." in llm.last_prompt


def test_an_image_reaches_the_llm():
    llm, image = Script(), {"type": "image_url", "image_url": {"url": "data:,"}}
    Pipeline(llm, Search()).ask([{"type": "text", "text": "Describe this"}, image], force="direct")
    assert llm.calls[0][1][-1]["content"] == [{"type": "text", "text": "Describe this"}, image]


def test_an_earlier_image_or_tool_result_reaches_the_llm():
    llm, image = Script(), {"type": "image_url", "image_url": {"url": "data:,"}}
    history = [{"role": "user", "content": [image]}, {"role": "tool", "content": "It is 9 bar."}]
    Pipeline(llm, Search()).ask("Sum that up", history, force="direct")
    assert image in llm.calls[0][1][-1]["content"]
    assert "It is 9 bar." in llm.last_prompt


def test_sources_are_unique_by_id_or_else_by_text():
    found = [Passage("a", id=1), Passage("b", id=1), Passage("a", id=2), Passage("c"), "c"]
    answer = Pipeline(retriever=lambda _: found).gather(RETRIEVE)
    assert [passage.text for passage in answer.sources] == ["a", "a", "c"]


def test_every_prompt_can_be_replaced():
    llm = Script()
    prompts = {"answer": "Say {it} in verse.", "plan": [{"role": "system", "content": "Plan."}]}
    ask(llm=llm, prompts=prompts)
    assert [(turns[0]["content"], len(turns)) for _, turns in llm.calls] == [
        ("Plan.", 2),
        ("Say {it} in verse.", 2),
    ]


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: Pipeline(Script()), "retriever= takes a function"),
        (lambda: Pipeline("gpt", Search()), "llm= takes a function"),
        (lambda: Pipeline(Script(), Search(), prompts={"final": ""}), "no prompt 'final'"),
        (lambda: Pipeline(Script(), Search(), prompts={"plan": 1}), "plan prompt"),
        (lambda: Pipeline(None, Search()).ask(RETRIEVE), "gather"),
        (lambda: Pipeline(Script(), lambda _: [{"text": "a"}]).ask(RETRIEVE), "gave dict"),
        (lambda: Pipeline(lambda _: {"text": "a"}, Search()).ask(DIRECT), "returned dict"),
        (lambda: Pipeline(Script(), Search()).stream(None), "not NoneType"),
    ],
)
def test_a_callers_mistake_says_how_to_mend_it(mistake, says):
    with pytest.raises(LagRouterError, match=says):
        mistake()
