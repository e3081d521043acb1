"""How a Decision and an Answer display in Jupyter."""

import re
from html import unescape
from typing import get_args

import pytest

from lag_router import ROUTES, Answer, Complexity, Decision, Passage, _html
from lag_router._reasoning.answer import Clarification, Halt, Step

DEEP = Decision(
    route="decompose", reason="It is deep.", complexity=Complexity(scope=0.1, depth=0.65)
)


def visible(html):
    return unescape(re.sub(r"<[^>]+>", "", html))


@pytest.mark.parametrize("route", ROUTES)
def test_a_decision_shows_its_route_reason_signals_and_flags(route):
    text = visible(DEEP.model_copy(update={"route": route, "flags": ("truncated",)})._repr_html_())
    for expected in (route, "It is deep.", "depth 0.65", "load 0.75", "truncated"):
        assert expected in text


def test_a_decision_that_skipped_the_model_shows_no_load(router):
    assert "load" not in visible(router.route("hello")._repr_html_())


def test_the_bar_holds_a_load_of_any_size():
    heavy = DEEP.model_copy(update={"complexity": Complexity(scope=1, depth=2, ambiguity=1)})
    assert re.findall(r'"width:([\d.]+)%', heavy._repr_html_()) == ["25.0", "50.0", "25.0"]


def test_a_decisions_other_fields_show_when_they_are_set():
    text = visible(_html.decision(DEEP.to_dict() | {"tier": "large", "source": None}))
    assert "tier: large" in text
    assert "source" not in text


def test_a_probability_shows_two_decimals():
    assert "confidence: 0.94<" in _html.decision(DEEP.to_dict() | {"confidence": 0.9363})


def test_an_answer_shows_its_steps_text_and_passages_in_order():
    steps = (Step("Who made it?", "Brevia", ()), Step("Who founded Brevia?", None, ()))
    answer = Answer("Brevia did [2].", DEEP, (Passage("First."), Passage("Second.")), steps)
    expected = r"Who made it\? → Brevia.*not found.*Brevia did \[2].*2 passages.*First.*Second"
    assert re.search(expected, visible(answer._repr_html_()))


@pytest.mark.parametrize("halt", get_args(Halt))
def test_a_partial_answer_says_why_it_stopped(halt):
    text = visible(Answer("Some of it.", DEEP, halt=halt)._repr_html_())
    assert ("Partial" in text) == (halt in text) == (halt != "done")


def test_a_gathered_clarification_shows_although_no_text_was_written():
    answer = Answer("", DEEP, clarification=Clarification("Which?", ("Blue", "White")))
    assert "Which?\nBlue\nWhite" in visible(answer._repr_html_())


def test_markup_and_dollars_stay_text_in_every_field():
    text = '<img src=x onerror="go()"> & $5 or $6'
    decision = Decision(route="retrieve", reason=text)
    answer = Answer(text, decision, (Passage(text),), (Step(text, text, ()),), flags=(text,))
    html = answer._repr_html_() + _html.decision(decision.to_dict() | {"source": text})
    assert "<img" not in html
    assert "$5" not in html
    assert visible(html).count(text) == 8


def test_a_huge_or_broken_passage_leaves_a_small_page_that_can_be_saved():
    html = Answer("\ud83d", DEEP, (Passage("word " * 100_000),))._repr_html_()
    assert len(html.encode()) < 5000
