"""What the production controls cost a router that uses none, and a long run from many threads."""

import argparse
import importlib
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from json import loads
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any

import lag_router
from lag_router import Config, Router
from lag_router._scoring.loading import load_model

ROOT = Path(__file__).parents[1]
THREADS, ROUNDS = 16, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5000, help="timed decisions, old and new")
    parser.add_argument("--decisions", type=int, default=1_000_000, help="in the long run")
    parser.add_argument("--preset", default="fast", help="the model for the long run")
    options = parser.parse_args()
    lines = (ROOT / "training/messages/workplace.jsonl").read_text("utf-8").splitlines()
    asked = [(row["text"], row.get("history")) for row in map(loads, lines[::3])]

    with tempfile.TemporaryDirectory() as folder:
        old = before_the_controls(Path(folder))
        for preset in dict.fromkeys(("default", options.preset)):
            routers = [each.Router(each.Config.preset(preset)).load() for each in (old, lag_router)]
            then, now = interleaved(routers, asked, options.pairs)
            print(f"{preset}: median {then:.0f} µs before, {now:.0f} µs now, {now / then - 1:+.1%}")
    long_run(options.preset, asked, options.decisions)


def before_the_controls(folder: Path) -> ModuleType:
    """The package at the commit before them, loaded beside today's."""

    def git(*arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", str(ROOT), *arguments])

    added = git("log", "--diff-filter=A", "--format=%H", "--", "lag_router/_scoring/gateway.py")
    (folder / "old.zip").write_bytes(
        git("archive", "--format=zip", f"{added.split()[-1].decode()}^", "lag_router")
    )
    shutil.unpack_archive(folder / "old.zip", folder)
    shutil.copytree(ROOT / "lag_router/data", folder / "lag_router/data", dirs_exist_ok=True)

    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("lag_r")}
    sys.path.insert(0, str(folder))
    try:
        # Both run today's model, so that only the controls differ.
        vars(importlib.import_module("lag_router._scoring.scorer"))["load_model"] = load_model
        return importlib.import_module("lag_router")
    finally:
        sys.path.pop(0)
        sys.modules.update(ours)


def interleaved(routers: list[Any], asked: list[Any], pairs: int) -> list[float]:
    """Each message goes to both, and they take turns to go first."""
    times: list[list[float]] = [[], []]
    for n in range(pairs):
        for which in (n % 2, 1 - n % 2):
            started = perf_counter()
            routers[which].route(*asked[n % len(asked)])
            times[which].append((perf_counter() - started) * 1e6)
    return list(map(statistics.median, times))


def long_run(preset: str, asked: list[Any], decisions: int) -> None:
    """The cache is too small for the messages, so that it is always evicting."""
    plain = Router(Config.preset(preset))
    alone = [plain.route(*each) for each in asked]
    router = Router(Config.preset(preset, cache={"size": 1000}, telemetry={"metrics": True}))
    share, started = max(decisions // THREADS // ROUNDS, 1), perf_counter()

    def differences(thread: int) -> list[int]:
        positions = ((thread * 97 + n) % len(asked) for n in range(share))
        return [at for at in positions if router.route(*asked[at]) != alone[at]]

    different, megabytes = 0, []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(ROUNDS):
            different += len([*chain(*pool.map(differences, range(THREADS)))])
            megabytes.append(f"{resident_megabytes():.1f}")
    print(
        f"{share * THREADS * ROUNDS:,} decisions from {THREADS} threads in "
        f"{perf_counter() - started:.0f} s, of which {different} differ from one thread's.\n"
        f"Resident MB after each tenth: {' '.join(megabytes)}"
    )


def resident_megabytes() -> float:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) * 1024 / 1e6


if __name__ == "__main__":
    main()
