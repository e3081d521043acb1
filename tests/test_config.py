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
    with pytest.warns(UserWarning, match="calibrate"):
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


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("LAG_ROUTER_HALTING_T_MAX", "3")
    with pytest.raises(LagRouterError, match="LAG_ROUTER_HALTING_T_MAX"):
        Config.load()


def test_an_unreadable_file_is_named(file, tmp_path):
    with pytest.raises(LagRouterError, match=r"lag\.toml is not valid TOML.*line 2"):
        Config.load(file("[halting]\nt_max: 3"))
    with pytest.raises(LagRouterError, match="Save it as UTF-8"):
        Config.load(file("# café", "cp1252"))
    with pytest.raises(LagRouterError, match="over 1 MB"):
        Config.load(file("#" * 2_000_000))
    with pytest.raises(LagRouterError, match=r"Can't read .*absent\.toml"):
        Config.load(tmp_path / "absent.toml")
