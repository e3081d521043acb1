"""A long run from many threads: do the decisions stay the same, and the memory flat?"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from json import loads
from pathlib import Path
from time import perf_counter
from typing import Any

from lag_router import Config, Router

ROOT = Path(__file__).parents[1]
THREADS, ROUNDS = 16, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000, help="in the long run")
    parser.add_argument("--preset", default="fast", help="the model for the long run")
    options = parser.parse_args()
    lines = (ROOT / "training/messages/workplace.jsonl").read_text("utf-8").splitlines()
    asked = [(row["text"], row.get("history")) for row in map(loads, lines[::3])]

    long_run(options.preset, asked, options.decisions)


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
