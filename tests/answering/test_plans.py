"""Plans, as models really write them."""

import json
from unittest.mock import Mock

import pytest

from lag_router import Pipeline
from lag_router._english import references
from lag_router._reasoning.default_prompts import DEFAULT_PROMPTS
from places import DATA
from scripted import Script, always_new, router_with

QUESTION = "Where was the director of Alder born?"
WHO, WHERE, FILLED = "Who directed Alder?", "Where was #1 born?", "Where was Ana born?"
ECHO = DEFAULT_PROMPTS["plan"][-1]["content"]
REAL = json.loads((DATA / "real_plans.json").read_text("utf-8"))["plans"]


def searched(plan, question=QUESTION, answer="Ana", as_list=False):
    """The sub-questions that reach the retriever, beside the question itself."""
    search = always_new()
    pipeline = Pipeline(
        Script(plan=plan),
        search,
        planner=(lambda _: plan) if as_list else None,
        reader=lambda *_: answer,
        router=router_with(schedule={"tau": 9}, halting={"max_parallel": 1}),
    )
    result = pipeline.gather(question, force="decompose")
    assert search.questions == [
        question,
        *(s.question for s in result.steps if s.question != question),
    ]
    return search.questions[1:]


@pytest.mark.parametrize(
    "plan",
    [
        f"1. {WHO}\n2. {WHERE}",
        f"Sure! What do we need?\n\n## Plan\n\n1) {WHO}\n\n2) {WHERE}\n\nDoes that help?",
        f"Steps:\r\n- {WHO}\r\n* {WHERE}\r\nGood luck.",
        f"**Step 1:** {WHO}\n**Step 2:** {WHERE}",
        f"Q1: {WHO}\nQ2: {WHERE}",
        f"#1: {WHO}\n#2: {WHERE}",
        f"1. **The director**\n   - {WHO}\n2. **The place**\n   - {WHERE}",
        f"1. {WHO}\n   - Answer: Bo\n1. {WHERE} Answer: Rome",
        f"{WHO}\n{WHERE}",
        f"{WHO}\n{WHERE}\n\nNotes:\n- The second needs the first\nWould you like more?",
        f"1. {WHO}\n2. {WHERE}\n\nAnswers:\n1. Bo\n2. Rome",
        f'```json\n["{WHO}", "{WHERE}",]\n```\nThere you go.',
        f'Here: ["{WHO}", "{WHERE}"] as asked.',
        f'["{WHO}", "{WHERE}", "And when di',
        f'{{"steps": [{{"id": 1, "question": "{WHO}"}}, {{"question": "{WHERE}", "needs": [1]}},',
        f"<think>\n1. Is this hard?\n</think>\n1. {WHO}\n2. {WHERE}",
        f"1. Is this hard?\n</think>\n1. {WHO}\n2. {WHERE}",
        f"{ECHO}\n3. {WHO}\n4. Where was #3 born?",
        f"{ECHO}\n\n1. {WHO}\n2. {WHERE}",
        f"1. {WHO}\n2. {WHO.lower()}\n3. Where was #2 born?\n4. {QUESTION}",
        f"1. {WHERE}\n2. {WHO}",
        f"1. Where was #2 born?\n2. {WHO}",
        f"1. {WHO}\n2. Where was #7 born?",
        f"1. {WHO}\n2. {WHERE}\n3. Who is #4?\n4. Who is #3?",
        f"1. {WHO}\n2. Where was that director born?",
        f"1. {WHO}\n2. Where was she born?",
        f"1. {WHO}\n2. Where was the director from step 1 born?",
    ],
)
def test_only_the_sub_questions_are_searched(plan):
    assert searched(plan) == [WHO, FILLED]


@pytest.mark.parametrize(
    "plan", [[WHO, WHERE], ["Plan:", f"1. {WHO}", "", f"2. {WHERE}"], (WHO, WHERE, 7)]
)
def test_a_planners_list_gets_the_same_care(plan):
    assert searched(plan, as_list=True) == [WHO, FILLED]


@pytest.mark.parametrize(
    "plan",
    [
        "",
        "I can't help.",
        "[",
        "{}",
        ECHO,
        f"1. {QUESTION}",
        f"1. {WHERE}",
        "<think>1. Who?",
        "1.\n2.",
    ],
)
def test_an_unusable_plan_becomes_one_retrieval(plan):
    assert searched(plan) == []


def test_a_quarter_is_no_list_number():
    plan = ["Q1 revenue of Acme?", "Q2 revenue of Acme?", "Who is its CFO?"]
    assert (
        searched(plan, as_list=True)
        == searched(json.dumps(plan))
        == [*plan[:2], f"{plan[2]} (Ana)"]
    )


def test_where_numbering_restarts_a_reference_means_the_latest():
    search = always_new()
    plan = f"Alder:\n1. {WHO}\n2. {WHERE}\nBirch:\n1. Who directed Birch?\n2. {WHERE}"
    Pipeline(Script(plan=plan), search, reader=lambda q, _: q[-6:-1]).gather(
        QUESTION, force="decompose"
    )
    assert {"Where was Alder born?", "Where was Birch born?"} < set(search.questions)


def test_a_doubtful_pronoun_does_not_hold_a_step_back():
    assert searched(f"1. {WHO}\n2. Who reviewed it?", answer=None) == [WHO, "Who reviewed it?"]


def test_a_reference_needs_no_space_after_it():
    assert searched("1. 谁执导了它？\n2. #1的出生地是哪里？")[1] == "Ana的出生地是哪里？"


def test_each_pointer_means_the_step_before_it():
    plan = f"1. {WHO}\n2. Where was that director born?\n3. Who directed Birch?\n4. Is she alive?"
    assert searched(plan)[1::2] == [FILLED, "Is Ana alive?"]


@pytest.mark.parametrize(
    "step",
    [
        "Who owns the firm that makes Birch?",
        "When did Bo marry his wife?",
        "Who wrote this manual?",
        "Which vendors that sell tickets are open this year?",
        "How long does it take to get a ticket?",
        "Can staff bring their dogs?",
        "Who owns ticket #4521?",
    ],
)
def test_a_step_that_stands_alone_is_left_alone(step):
    assert searched(f"1. {WHO}\n2. {step}", "Alder, this manual, and may we bring their dogs?") == [
        WHO,
        step,
    ]


def test_a_question_may_share_a_step_with_the_prompts_examples():
    plan = "1. What does parking cost?\n2. Is parking covered?"
    assert len(searched(plan, "What does parking cost, and is it covered?")) == 2


def test_marks_in_a_question_or_an_answer_stay_text():
    question, odd = "Who closed ticket #1 and where do they sit?", r"{x} #2 \1"
    plan = "1. Who closed ticket #1?\n2. Where does #1 sit?"
    assert searched(plan, question, odd) == ["Who closed ticket #1?", f"Where does {odd} sit?"]


@pytest.mark.parametrize("real", REAL, ids=lambda real: real["question"][:40])
def test_plans_that_a_small_model_really_wrote(real):
    assert searched(real["plan"], real["question"]) == real["searched"]


def test_each_number_in_a_message_and_its_plan_is_read_once(monkeypatch):
    monkeypatch.setattr(references, "_neighbours", read := Mock(wraps=references._neighbours))
    message, plan = "#1 " * 2000, [f"Is {n} {'#1 ' * 200}?" for n in range(10)]
    Pipeline(retriever=lambda _: [], planner=lambda _: plan).gather(message, force="decompose")
    assert 2000 <= read.call_count <= 4000
