import math

import pytest

from lag_router import EmbeddingVariance, LagRouterError, Router, heuristic_depth
from lag_router._english.cues import find_cues
from scripted import DECOMPOSE, RETRIEVE, router_with


@pytest.mark.parametrize(
    ("sigma", "raw", "expected"),
    [
        ({"type": "MinMax", "p01": 1, "p99": 3}, 1.5, 0.25),
        ({"type": "MinMax", "p01": 1, "p99": 3}, 9, 1),
        ({"type": "MinMax", "p01": 1, "p99": 3}, 0, 0),
        ({"type": "ZScore", "mean": 1, "std": 2}, 3, 1 / (1 + math.exp(-1))),
        ({"type": "ZScore", "mean": 1e6, "std": 1e-9}, 0, 0),
        ({"type": "Robust", "median": 0.5, "mad": 0.1}, 0.64826, 1 / (1 + math.exp(-1))),
    ],
)
def test_load_is_the_weighted_sum_of_the_normalised_signals(sigma, raw, expected):
    config = router_with(sigma=sigma, weights={"scope": 1, "depth": 2, "ambiguity": 3}).config
    providers = dict.fromkeys(("scope", "depth", "ambiguity"), lambda _: raw)
    complexity = Router(config, **providers).scorer.score("anything")
    assert (complexity.depth, complexity.total) == pytest.approx((2 * expected, 6 * expected))


def test_a_provider_replaces_one_signal(router):
    replaced = Router(depth=lambda _: 3.0).route(RETRIEVE)
    assert replaced.route == "decompose"
    assert replaced.complexity.scope == router.route(RETRIEVE).complexity.scope


@pytest.mark.parametrize("bad", [lambda _: 1 / 0, lambda _: math.nan, lambda _: -1, lambda _: "2"])
def test_a_faulty_provider_never_loses_the_message(bad):
    decision = Router(depth=bad).route("Write a haiku")
    assert (decision.route, decision.flags) == ("retrieve", ("scorer_failed",))


def test_providers_of_ones_own_may_know_other_languages():
    router = Router(depth=lambda _: 0.0, ambiguity=lambda _: 0.0)
    assert router.route("写一首诗").route == "direct"


def test_the_papers_scope_is_the_variance_across_dimensions():
    router = Router(scope=EmbeddingVariance(lambda texts: [[1.0, 3.0]]))
    assert router.scorer.trace(RETRIEVE).raw.scope == 1.0


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Drain, fill, flush", ["list"]),
        ("Tea or coffee", ["clause_link"]),
        ("Cheaper than tea", ["comparison"]),
        ("Name of the owner of Acme", ["of_chain"]),
        ("What's Acme's name", []),
        ("The firm which makes pumps", ["relative_clause"]),
        ("Which firm wrote this manual?", []),
        ("Fix this", ["loose_pronoun"]),
        ("Jaguar stuff", ["ambiguous_name", "vague_word"]),
        ("Android italics shelter orders thankfully", []),
    ],
)
def test_cues_are_whole_words(text, kinds):
    assert [cue.kind for cue in find_cues(text)] == kinds


def test_heuristic_depth_tells_a_bridge_from_a_look_up():
    assert heuristic_depth(DECOMPOSE) > heuristic_depth(RETRIEVE) == 1


def test_a_trace_explains_the_score(router):
    """The score can be worked out from the trace alone, and is the one that the router used."""
    trace = router.scorer.trace(DECOMPOSE)
    shown, used = trace.to_dict(), router.route(DECOMPOSE).complexity
    for signal, weight in router.config.weights:
        low, high = shown["sigma"][signal]["p01"], shown["sigma"][signal]["p99"]
        scaled = min(max((shown["raw"][signal] - low) / (high - low), 0), 1)
        assert shown["complexity"][signal] == pytest.approx(weight * scaled)
    assert trace.complexity == used
    assert trace.raw.depth > 1.5 > router.scorer.trace(RETRIEVE).raw.depth
    assert "".join(trace.tokens).startswith("▁who▁founded")
    assert ("relative_clause", "that") in trace.cues
    assert set(trace.timings_ms) == {"signals", "cues"}


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "manifest.json"])
@pytest.mark.parametrize(
    "damage", [lambda p: p.write_bytes(p.read_bytes()[:-9]), lambda p: p.unlink()]
)
def test_no_fallback_hides_a_damaged_model(model_copy, name, damage):
    damage(model_copy / name)
    router = router_with(model={"path": model_copy})
    for use in (router.load, lambda: router.route(RETRIEVE)):
        with pytest.raises(LagRouterError, match=rf"{name}.*Restore the folder"):
            use()
