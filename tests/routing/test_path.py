"""What the straight path promises to the code that builds on it."""

from itertools import product

import numpy as np
import pytest

from lag_router import ROUTES, Config, Router
from lag_router._config.ladder import climb_all
from lag_router._routing.analysis import Analysis
from lag_router._routing.policy import policy
from lag_router._scoring.model import Model
from lag_router._types import Exchange, Signals
from scripted import CLARIFY, RETRIEVE, turns


@pytest.fixture
def passes(monkeypatch):
    """What the model was handed, in each of its passes."""
    handed, predict = [], Model.predict
    monkeypatch.setattr(Model, "predict", lambda m, read: handed.append(read) or predict(m, read))
    return handed


@pytest.mark.parametrize("flags", [(), ("scorer_failed",)])
def test_the_policy_and_calibration_climb_the_same_ladder(flags):
    config = Config()
    limits = config._limits()
    raws = [
        Signals(0.0, depth, ambiguity)
        for depth, ambiguity in product((0, limits["direct"], 1, 3), (0, limits["clarify"], 1))
    ]
    decisions = [policy(Analysis("", "", "", raw=raw, flags=flags), config) for raw in raws]
    values = dict(zip(Signals._fields, np.array(raws).T, strict=True))
    values["load"] = np.array([decision.complexity.total for decision in decisions])

    climbed = [ROUTES[at] for at in climb_all(values, limits, is_guess=bool(flags))]
    assert climbed == [decision.route for decision in decisions]
    assert set(climbed) == ({"retrieve", "decompose"} if flags else set(ROUTES))


def test_a_batch_with_histories_takes_no_more_passes_than_one_message(router, passes):
    history = turns(CLARIFY, "Which one do you mean?")
    router.route("The pump", history)
    alone = len(passes)
    router.route_batch([f"Pump number {n}" for n in range(20)], [history] * 20)
    assert len(passes) == 2 * alone


def test_a_message_that_is_already_decided_runs_no_model_unless_its_query_needs_one(passes):
    Router(Config(rollout={"state": "off"})).route(RETRIEVE, turns("Who makes it?", "Acme."))
    Router().route(RETRIEVE, force="decompose")
    assert passes == []


def test_the_same_words_after_other_turns_are_redacted_and_cached_apart(passes):
    scorer = Router(Config(cache={"size": 9}), redact=lambda text: text.replace("Ada", "X")).scorer
    for earlier in ("Ada's pump", "Ada's boiler", "Ada's pump"):
        scorer._measure([Exchange("Is it on?", (("user", earlier),))], set())
    assert [read.turns[0][1] for (read,) in passes] == ["X's pump", "X's boiler"]
