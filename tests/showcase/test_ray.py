"""The Ray Data example, on a real local Ray."""

# ruff: noqa: E402
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from outside import needs

needs(
    find_spec("ray"), "The Ray example's tests need: pip install -r examples/requirements-ray.txt"
)
import pyarrow as pa
import pyarrow.parquet as pq

from examples import route_log
from golden import read
from lag_router import Config, Router

MESSAGES = [*(row["text"] for row in read()), "", None]
FILES = 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A log in several files, and the example's run over it."""
    folder = tmp_path_factory.mktemp("ray")
    (folder / "log").mkdir()
    log = pa.table({"id": range(len(MESSAGES)), "message": MESSAGES})
    for part in range(FILES):
        rows = log.take(list(range(part, len(log), FILES)))
        pq.write_table(rows, folder / "log" / f"{part}.parquet")
    (folder / "settings.toml").write_text('[routing]\ndisabled = ["direct"]\n')
    arguments = ["log", "out", "--column", "message", "--config", "settings.toml"]
    subprocess.run([sys.executable, route_log.__file__, *arguments], cwd=folder, check=True)
    return folder


def test_every_row_gets_the_decision_that_route_batch_gives(folder):
    router = Router(Config(routing={"disabled": ["direct"]}))
    decisions = router.route_batch(message or "" for message in MESSAGES)
    assert pq.read_table(folder / "out").sort_by("id").to_pylist() == [
        {
            "id": position,
            "message": message,
            "lag_route": decision.route,
            "lag_reason": decision.reason,
            "lag_load": pytest.approx(decision.complexity.total, abs=1e-6),
            "lag_flags": list(decision.flags),
        }
        for position, (message, decision) in enumerate(zip(MESSAGES, decisions, strict=True))
    ]


def test_the_local_ray_is_on_loopback_without_the_process_that_reports_usage():
    with route_log.local_ray(workers=1):
        node = route_log.ray._private.worker._global_node
        assert node.node_ip_address == "127.0.0.1"
        started = {log.name for log in Path(node.get_logs_dir_path()).iterdir()}
        assert "raylet.out" in started
        assert not any(name.startswith("dashboard.") for name in started)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("nowhere new", "is missing"),
        ("settings.toml new", "not a Parquet file"),
        ("log new", r"no text column 'text'.*\['message'\]"),
        ("log new --column id", "no text column 'id'"),
        ("log out --column message", "is in use"),
        ("out new --column message", "already has the columns"),
        ("log new --column message --config nowhere.toml", "nowhere.toml"),
    ],
)
def test_a_mistake_is_named_before_ray_starts(folder, monkeypatch, arguments, complaint):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match=complaint):
        route_log.main(arguments.split())
