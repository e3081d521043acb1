"""`calibrate --budget capable=…`, with difficulties that the test sets."""

import json
import re

import pytest

from lag_router import Config, InputError, Router, tuning
from lag_router._scoring.model import Model
from scripted import DECOMPOSE, DIRECT

# Room n has a difficulty of n / 64, so 8 of the 50 messages are difficult, and 5 decompose.
ROOMS = [f"What is the phone number of room {number}?" for number in range(40)]
MESSAGES = [*ROOMS, *[DECOMPOSE] * 5, *[DIRECT] * 5]


def set_difficulty(monkeypatch, difficulty_of):
    real = Model.predict

    def predict(model, exchanges):
        return [
            said._replace(insight=said.insight._replace(difficulty=difficulty_of(asked.text)))
            for asked, said in zip(exchanges, real(model, exchanges), strict=True)
        ]

    monkeypatch.setattr(Model, "predict", predict)


@pytest.fixture(autouse=True)
def _by_room(monkeypatch):
    set_difficulty(monkeypatch, lambda text: int(re.findall(r"\d+", text)[0]) / 64)


def capable(config):
    router = Router(config)
    return sum(router.settings_for(d).model == "capable" for d in router.route_batch(MESSAGES))


def test_the_command_caps_the_share_and_leaves_the_routes_alone(run, tmp_path):
    (tmp_path / "month.txt").write_text("\n".join(MESSAGES))
    _, out, err = run("calibrate month.txt --budget capable=20% -o lag.toml --json")
    config, result = Config.load(tmp_path / "lag.toml"), json.loads(out)
    assert (capable(Config()), capable(config), "Warning" in err) == (13, 10, False)
    assert result["before"]["capable"] == 13 / 50
    assert result["after"]["capable"] == pytest.approx(0.2, abs=0.05)
    assert (config.schedule, config.routing) == (Config().schedule, Config().routing)
    assert "Share given the capable model" in run("calibrate month.txt --budget capable=20%")[1]


def test_the_budget_is_spent_only_on_request_and_with_a_warning():
    with pytest.warns(UserWarning, match="Add --spend"):
        assert capable(tuning.calibrate(MESSAGES, budget={"capable": 0.5}).config) == 13
    with pytest.warns(UserWarning, match="50.0% .* up from 26.0%. That raises the bill"):
        spent = tuning.calibrate(MESSAGES, budget={"capable": 0.5}, spend=True)
    assert capable(spent.config) == 25


@pytest.mark.parametrize(("share", "reached"), [(0.05, 5), (1, 45)])
def test_a_share_out_of_reach_is_approached_with_a_warning(share, reached):
    with pytest.warns(UserWarning, match=f"can't be reached.* {reached / 50:.1%}"):
        result = tuning.calibrate(MESSAGES, budget={"capable": share}, spend=True)
    assert capable(result.config) == reached


@pytest.mark.filterwarnings("ignore:decompose takes")
def test_it_counts_the_routes_that_the_same_command_fits():
    result = tuning.calibrate(MESSAGES, budget={"capable": 0.1, "decompose": 0})
    assert capable(result.config) == 5
    assert Router(result.config).route(DECOMPOSE).route == "retrieve"


def test_a_model_that_gives_no_difficulty_is_refused(monkeypatch, tmp_path):
    set_difficulty(monkeypatch, lambda _: None)
    with pytest.raises(InputError, match="none of these messages a difficulty"):
        tuning.calibrate(MESSAGES, tmp_path / "lag.toml", budget={"capable": 0.2})
    assert not (tmp_path / "lag.toml").exists()
