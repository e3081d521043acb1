"""No command loses a user's file."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lag_router import Config, Router, tuning
from lag_router._cli import app
from lag_router._scoring.loading import forget
from scripted import DIRECT, RETRIEVE
from traffic import house_rules, write_csv

HOUSE = house_rules()
# Each with its usual output. `ask` is the one command that writes nothing.
COMMANDS = {
    "route": ("route --file new.csv -o {}", "routed.csv"),
    "eval": ("eval new.csv --html {}", "report.html"),
    "calibrate": ("calibrate new.csv -o {}", "lag.toml"),
    "fit": ("fit new.csv -o {}", "tuned"),
}
OWN = {
    "rows.jsonl": '{"message": "hi", "route": "direct"}\n',
    "notes.txt": "Ask Ana\n",
    "index.html": "<!doctype html><title>Our shop</title>",
    "papers/thesis.txt": "Mine\n",
}
FAULTS = ("full disk", "Ctrl-C before", "Ctrl-C after")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "papers").mkdir()
    for name, text in {**OWN, "lag.toml": "# Ours\nhalting.t_max = 3\n"}.items():
        (home / name).write_text(text)
    write_csv(home / "new.csv", HOUSE[:10])
    tuning.fit(HOUSE[10:20], home / "tuned")
    (home / "routed.csv").write_bytes(b'\xef\xbb\xbf"message","route","reason"\n')
    (home / "report.html").write_text("<!doctype html><title>Routing report</title>")
    return home


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and file.suffix != ".lock"
    }


def break_the_disk(patch, fault, at):
    """At one of the moments when a file is flushed or renamed."""
    calls = itertools.count()

    def breaking(real):
        def call(*arguments):
            if next(calls) != at:
                return real(*arguments)
            if fault == "Ctrl-C after":
                real(*arguments)
            raise OSError(errno.ENOSPC, "No space") if fault == "full disk" else KeyboardInterrupt

        return call

    patch.setattr(os, "fsync", breaking(os.fsync))
    patch.setattr(os, "replace", breaking(os.replace))


def test_the_property_covers_every_command():
    names = {each.name or each.callback.__name__ for each in app.registered_commands}
    assert names == {*COMMANDS, "ask"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_no_slip_or_fault_loses_a_file(run, home, tmp_path_factory, command, data):
    line, usual = COMMANDS[command]
    slip = st.sampled_from([*OWN, "new.csv", "papers", "tuned/fitted.json"])
    target = data.draw(st.sampled_from([usual, "fresh"]) | slip)
    moments = range(12 if command == "fit" else 2)
    fault, at = data.draw(st.sampled_from([*itertools.product(FAULTS, moments), (None, -1)]))
    here = shutil.copytree(home, tmp_path_factory.mktemp("copy") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(here)
        patch.setattr("lag_router._tuning.page._image", lambda *_: "")  # plots take a second
        break_the_disk(patch, fault, at)
        run(line.format(target))

    before, after = contents(home), contents(here)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    if not changed:
        return
    # To `calibrate`, a folder stands for the lag.toml in it.
    assert target in (usual, "fresh") or changed == {"papers/lag.toml"}
    assert {Path(name).parts[0] for name in changed} == {target}
    assert not [name for name in after if ".part" in name]
    if command == "fit":
        forget(here / target)
        Router(Config.load(here / target)).load()
        assert {text for name, text in before.items() if "/rows-" in name} <= {*after.values()}
    elif command == "calibrate":
        assert Config.load(here / target).model.digest
        assert after["lag.toml"].count(b"# Ours\nhalting.t_max = 3") == 1
    elif command == "route":
        assert len(list(tuning.read(here / target))) == 10
    else:
        assert after[target].rstrip().endswith(b"</html>")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("at", [10, 11])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_first_fit_that_is_stopped_at_its_last_renames_is_whole_or_absent(
    tmp_path, monkeypatch, fault, at
):
    break_the_disk(monkeypatch, fault, at)
    with pytest.raises((KeyboardInterrupt, ValueError)):
        tuning.fit(HOUSE[:10], tmp_path / "tuned")
    if (at, fault) in [(10, "full disk"), (10, "Ctrl-C before")]:
        assert contents(tmp_path) == {}
    else:
        Router(Config.load(tmp_path / "tuned")).load()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("on_windows", [False, True])
def test_fits_at_the_same_time_keep_each_others_labels(home, tmp_path, monkeypatch, on_windows):
    if on_windows:
        monkeypatch.setattr("lag_router._locks.ON_WINDOWS", True)
    folder = shutil.copytree(home / "tuned", tmp_path / "tuned")

    def add(rows):
        tuning.fit(itertools.chain(tuning.read(folder), rows), folder)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, [HOUSE[20:25], HOUSE[25:30]]))
    assert len(list(tuning.read(folder))) == 20
    Router(Config.load(folder)).load()


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGTERM to catch")
def test_a_draft_is_the_owners_alone_and_sigterm_removes_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    code = "from lag_router._cli import main; main()"
    line = ["route", "--file", tmp_path / "pipe", "-o", tmp_path / "routed.csv"]
    with (
        subprocess.Popen([sys.executable, "-c", code, *line]) as command,
        (tmp_path / "pipe").open("w"),  # which waits until the command reads
    ):
        modes = [draft.stat().st_mode & 0o777 for draft in tmp_path.glob(".*.part")]
        command.terminate()
        assert (modes, command.wait(60)) == ([0o600], 128 + signal.SIGTERM)
    assert [file.name for file in tmp_path.iterdir()] == ["pipe"]


@pytest.mark.parametrize("on_windows", [False, True])
@pytest.mark.parametrize(("rows_before", "written"), [(0, 1), (0, 70), (1, 9), (1, -2)])
def test_a_torn_shadow_row_costs_only_itself(
    tmp_path, monkeypatch, caplog, on_windows, rows_before, written
):
    if on_windows:
        for module in ("_locks", "_routing.shadow"):
            monkeypatch.setattr(f"lag_router.{module}.ON_WINDOWS", True)
    file, write = tmp_path / "shadow.jsonl", os.write
    config = Config(rollout={"state": "shadow", "file": file})
    router = Router(config, old_router=lambda message, history: "direct")
    router.route_batch([DIRECT] * rows_before)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda to, line: write(to, line[:written]))
        router.route("This row is torn")
    router.route(RETRIEVE)
    assert "not recorded" in caplog.text
    assert json.loads(file.read_text().splitlines()[-1])["text"] == RETRIEVE

    *whole, torn, last = file.read_text().splitlines(keepends=True)
    (tmp_path / "joined.jsonl").write_text("".join([*whole, torn.rstrip("\n"), last]))
    for each in (file, tmp_path / "joined.jsonl"):
        with pytest.warns(UserWarning, match=f"line {rows_before + 1}: a row is cut short"):
            assert [row.text for row in tuning.read(each)] == [DIRECT] * rows_before + [RETRIEVE]
