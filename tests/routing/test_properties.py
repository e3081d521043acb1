import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lag_router import ROUTES, Config, Router, heuristic_ambiguity, heuristic_depth
from lag_router._text import clip

EPSILON = 1e-5  # between a message alone and in a batch, on one machine

any_text = st.text(st.characters(exclude_categories=()), max_size=200)
VOCABULARY = "the pump of Acme's which that this it and or than manual is , ? . Mercury stuff yes"
words = st.lists(st.sampled_from(VOCABULARY.split()), max_size=20)
sentences = words.map(" ".join)
history = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "assistant", "tool"]), "content": any_text | sentences}
    ),
    max_size=4,
)


@given(any_text | sentences, history)
def test_any_str_gets_a_decision(text, history):
    decision = Router().route(text, history)
    assert decision.route in ROUTES
    assert "scorer_failed" not in decision.flags


@given(any_text | sentences)
def test_signals_are_finite_and_not_negative(text):
    trace = Router().scorer.trace(text)
    assert all(0 <= value < math.inf for value in (*trace.raw, trace.complexity.total))


@settings(max_examples=30)
@given(st.lists(sentences | any_text, max_size=24))
def test_a_message_scores_the_same_in_any_batch(texts):
    scorer = Router().scorer
    for text, batched in zip(texts, scorer.score_batch(texts), strict=True):
        assert batched.model_dump() == pytest.approx(scorer.score(text).model_dump(), abs=EPSILON)


@pytest.mark.parametrize(
    ("heuristic", "cues"),
    [(heuristic_depth, ["and", "or", "then"]), (heuristic_ambiguity, ["it", "they", "him"])],
)
@settings(max_examples=300)
@given(words, st.integers(0, 20), st.integers(0, 2))
def test_adding_a_cue_never_lowers_its_heuristic(heuristic, cues, words, at, which):
    longer = [*words[:at], cues[which], *words[at:]]
    assert heuristic(" ".join(longer)) >= heuristic(" ".join(words)) - 1e-12


@given(st.floats(1e-9, 1e6), st.floats(0, 1e6), st.integers(0, 10_000))
def test_tau_is_positive_and_never_rises(tau0, decay, level):
    for given_schedule in ({"tau": tau0}, {"type": "ExpDecay", "tau0": tau0, "lambda": decay}):
        schedule = Config(schedule=given_schedule).schedule
        assert 0 < schedule(level + 1) <= schedule(level)


@given(st.text(), st.integers(10, 50))
def test_clipping_keeps_both_ends_within_the_limit(text, limit):
    clipped, whole = clip(text, limit), text.strip()
    assert clipped == whole or (len(clipped) == limit < len(whole))
    assert (clipped[:3], clipped[-3:]) == (whole[:3], whole[-3:])
