"""Thinking is removed alike from a whole reply and from a stream, however that is cut up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lag_router._thinking import ThinkingFilter, without_thinking
from scripted import CLARIFY, THINKING, turns

MENTIONS = [
    "Qwen opens with `<think>` and ends with `</think>`.",
    "```xml\n<thinking>plan</thinking>\n```",
    "Strip the <think> tag first [1].",
    "Is a < b? See [th",
]
CASES = [
    *((form.format("Hm, `it.") + "Nine bar.", "Nine bar.") for form in THINKING),
    *((text, text) for text in MENTIONS),
    ("\n<THINK>a</THINK>Nine <think>b</think>bar.", "Nine bar."),
    ("<think>It ran out of tok", ""),
    ("<|channel|>final<|message|>Nine bar.<|return|>", "Nine bar."),
]


@given(st.sampled_from(CASES), st.integers(1, 30))
def test_only_what_was_said_is_left(case, size):
    (reply, said), stream = case, ThinkingFilter()
    shown = [stream.feed(reply[at : at + size]) for at in range(0, len(reply), size)]
    assert "".join(shown) + stream.feed("", is_last=True) == without_thinking(reply) == said


def test_a_server_may_drop_the_opening_mark():
    assert without_thinking("Hm.\n</think>\n\nNine bar.") == "Nine bar."


@pytest.mark.parametrize("form", THINKING)
def test_thinking_in_the_history_is_not_taken_for_substance(router, form):
    thought = form.format("The boiler's pump and its warranty may come up. " * 300)
    plain = router.route(CLARIFY, turns("hi", "Hello!"))
    assert router.route(CLARIFY, turns("hi", f"{thought}Hello!")) == plain
