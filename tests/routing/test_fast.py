"""The fast preset is another model behind the same router."""

import subprocess
import sys

import pytest
from sklearn.metrics import f1_score

from golden import read
from lag_router import Config, LagRouterError, Router
from training.data import own_messages

FAST = Router(Config.preset("fast"))


@pytest.mark.parametrize(("preset", "floor"), [("default", 0.86), ("fast", 0.75)])
def test_each_model_routes_the_domains_that_training_held_back(preset, floor):
    # A row of "replies" is two turns in one text.
    english = (e for e in own_messages()[1] if e.language == "en" and e.source != "replies")
    held_back = [example for example in english if example.route and not example.history]
    decisions = Router(Config.preset(preset)).route_batch(example.text for example in held_back)
    wanted, chosen = ([each.route for each in rows] for rows in (held_back, decisions))
    assert f1_score(wanted, chosen, average="macro") > floor


def test_it_loads_no_tokenizer_and_scores_alike_in_every_process():
    code = """
import sys
from lag_router import Config, Router
print(Router(Config.preset("fast")).route("Refund window?").complexity.total)
print("tokenizers" in sys.modules)
"""
    total, tokenizers = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (float(total), tokenizers) == (FAST.route("Refund window?").complexity.total, "False")


def test_a_variable_names_it_and_brings_its_own_thresholds(monkeypatch):
    monkeypatch.setenv("LAG_ROUTER_MODEL__PRESET", "fast")
    assert Config.load() == FAST.config
    assert FAST.config.sigma != Config().sigma
    assert Config.preset("fast", halting={"t_max": 2}).halting.t_max == 2


def test_an_unknown_preset_names_the_real_ones():
    with pytest.raises(LagRouterError, match=r"model\.preset.*'fast'"):
        Config.preset("quick")


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_batch_that_threads_share_scores_as_its_messages_do_alone(preset):
    scorer = Router(Config.preset(preset)).scorer
    texts = [row["text"] for row in read()] + ["", "?", "\ud800", "- " * 5000]
    alone = [scorer.score(text).total for text in texts]
    assert [each.total for each in scorer.score_batch(texts)] == pytest.approx(alone, abs=1e-5)
