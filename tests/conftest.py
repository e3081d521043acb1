import os
import shutil
import sys

import pytest
from hypothesis import settings

from lag_router import Router
from lag_router._cli import main
from lag_router._manifest import SHIPPED
from openai_server import serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--renew", action="store_true", help="rewrite the golden traces")


@pytest.fixture(autouse=True)
def _no_keys_or_settings(monkeypatch):
    """Nothing may ask for a key, and the developer's own settings must not leak in."""
    for name in list(os.environ):
        if name.startswith(("LAG_ROUTER_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def router():
    return Router()


@pytest.fixture(scope="session")
def _server():
    with serving() as server:
        yield server


@pytest.fixture
def server(_server):
    return _server.follow()


@pytest.fixture
def model_copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """A command line, in this process, since each new one would import scikit-learn again."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["lag-router", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return command
