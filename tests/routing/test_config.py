import json
import math

import pytest

from lag_router import Config, LagRouterError

REFERENCE = """
[sigma]
type = "Robust"
median = 0.5
mad = 0.1
[weights]
scope = 1.0
depth = 1.2
ambiguity = 1.5
[schedule]
type = "ExpDecay"
tau0 = 0.8
lambda = 0.1
[halting]
gamma = 0.9
t_max = 5
"""


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "lag.toml").write_bytes(text.encode(encoding))
        return tmp_path / "lag.toml"

    return write


def test_the_reference_design_loads_and_warns(file):
    with pytest.warns(UserWarning, match="lag-router calibrate"):
        config = Config.load(file(REFERENCE))
    assert config.sigma.scope == config.sigma.depth
    assert config.schedule(2) == pytest.approx(0.8 * math.exp(-0.2))
    assert Config(**config.model_dump()) == config


@pytest.mark.filterwarnings("error")
def test_flags_beat_variables_which_beat_the_file(file, monkeypatch):
    monkeypatch.setenv("LAG_ROUTER_HALTING__T_MAX", "3")
    monkeypatch.setenv("LAG_ROUTER_HALTING__MAX_PARALLEL", "7")
    monkeypatch.setenv("LAG_ROUTER_ROUTING__DISABLED", "direct, clarify")
    monkeypatch.setenv("LAG_ROUTER_PORT", "tcp://set-by-kubernetes")
    path = file("[halting]\ngamma = 0.5\nt_max = 9\nmax_parallel = 9")
    config = Config.load(path, halting={"max_parallel": 2})
    assert (config.halting.gamma, config.halting.t_max, config.halting.max_parallel) == (0.5, 3, 2)
    assert config.routing.disabled == ("direct", "clarify")
    assert Config().halting.t_max == 5


def test_a_section_keeps_the_defaults_that_it_does_not_name():
    config, default = Config(sigma={"depth": {"p99": 4}}, weights={"scope": 0}), Config()
    assert (config.sigma.depth.p01, config.sigma.depth.p99) == (default.sigma.depth.p01, 4)
    assert config.sigma.scope == default.sigma.scope
    assert config.weights.depth == default.weights.depth


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_as_editors_save_it(file, encoding):
    assert Config.load(file("# γ\r\n[halting]\r\nt_max = 2\r\n", encoding)).halting.t_max == 2


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\xa0\n\xa0 "])
def test_a_file_loads_as_people_type_it(file, line_end):
    typed = REFERENCE.replace("[sigma]", "[ Sigma ] # café").replace('"Robust"', '"robust "')
    typed = typed.replace("type", "Type").replace("t_max", "T_MAX").replace("\n", line_end)
    with pytest.warns(UserWarning, match="one-look-up"):
        assert Config.load(file(typed, "cp1252")) == Config.load(file(REFERENCE))


def test_names_that_the_user_made_up_keep_their_case(file):
    config = Config.load(file('[RULES.Model]\nPhrases = ["Direct"]\nroute = "Direct"'))
    assert (config.rules["Model"].phrases, config.rules["Model"].route) == (("Direct",), "direct")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("model.preset = “fast”", "straight quotes"),
        ("model.preset = fast", "Put text in quotes"),
        ("halting.gamma = 0,5", "as in 0.5"),
        ("reasoning.second_look = True", "lower case"),
        (r'model.path = "C:\Users"', "single quotes"),
        (r'model.path = "C:\tuned"', "single quotes"),
        ("[halting]\nt_max = 1\nT_max = 2", "T_max is given twice"),
    ],
)
def test_a_slip_in_a_file_is_given_its_remedy(file, text, says):
    with pytest.raises(LagRouterError, match=says):
        Config.load(file(text))


def test_settings_calibrated_on_another_model_warn(file):
    with pytest.warns(UserWarning, match="stale.*lag-router calibrate"):
        Config.load(file('model.digest = "0123"'))


def test_a_trained_model_brings_its_own_settings(model_copy):
    manifest = json.loads((model_copy / "manifest.json").read_text())
    manifest["settings"]["routing"]["clarify_at"] = 0.123
    (model_copy / "manifest.json").write_text(json.dumps(manifest))
    assert Config(model={"path": model_copy}).routing.clarify_at == 0.123


def test_a_model_path_is_relative_to_its_file(file, tmp_path):
    assert Config.load(file('model.path = "mine"')).model.path == tmp_path / "mine"


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"haltng": {}}, "haltng is not a setting"),
        ({"halting": {"tmax": 3}}, "halting.tmax is not a setting"),
        ({"halting": {"t_max": 0}}, "halting.t_max should be greater than or equal to 1"),
        ({"halting": {"t_max": True}}, "halting.t_max should be a number"),
        ({"halting": {"gamma": 1.5}}, "halting.gamma"),
        ({"halting": 3}, "halting should be a table"),
        ({"weights": {"depth": math.nan}}, "weights.depth"),
        ({"weights": {"depth": -1}}, "weights.depth"),
        ({"sigma": {"type": "Gauss"}}, "sigma.type should be one of 'MinMax'"),
        ({"sigma": {"type": "Robust", "median": 1, "mad": 0}}, "sigma.mad should be greater"),
        ({"sigma": {"depth": {"p01": 9}}}, "in sigma.depth, p99 should be greater than p01"),
        ({"schedule": {"type": "ExpDecay", "tau0": 1}}, "schedule.lambda is required"),
        ({"routing": {"disabled": ["retrieve"]}}, "routing.disabled"),
        ({"version": 2}, "version should be 1"),
    ],
)
def test_a_bad_setting_is_named(settings, says):
    with pytest.raises(LagRouterError, match=says):
        Config(**settings)


def test_a_variable_s_choice_may_be_in_any_case(monkeypatch):
    monkeypatch.setenv("LAG_ROUTER_ROLLOUT__STATE", "OFF")
    assert Config.load().rollout.state == "off"


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("LAG_ROUTER_HALTING_T_MAX", "3")
    with pytest.raises(LagRouterError, match="LAG_ROUTER_HALTING_T_MAX"):
        Config.load()


def test_an_unreadable_file_is_named(file, tmp_path):
    with pytest.raises(LagRouterError, match=r"lag\.toml is not valid TOML.*line 2"):
        Config.load(file("[halting]\nt_max: 3"))
    with pytest.raises(LagRouterError, match="Save it as UTF-8"):
        Config.load(file("# 、\n", "shift_jis"))
    with pytest.raises(LagRouterError, match="over 1 MB"):
        Config.load(file("#" * 2_000_000))
    with pytest.raises(LagRouterError, match=r"Can't read .*absent\.toml"):
        Config.load(tmp_path / "absent.toml")
