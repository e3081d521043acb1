"""What `fit` gains from 20 to 200 labels, on the rest of the same data set. Nothing is kept."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.figures import Row, read_rows
from benchmarks.traffic import SETS, set_up
from lag_router import Router, tuning

COUNTS = (20, 50, 100, 150, 200)
_LEAST_LEFT = 50


def main() -> None:
    given, shipped = set_up(__doc__)

    print(f"Means of {given.seeds} seeds, ± their standard deviation")
    print("| Data | Labels | Errors before | After | Cut | Worst seed | Macro-F1 before | After |")
    cuts = []
    for name in SETS:
        rows = [row for row in read_rows(given.data / "test" / f"{name}.jsonl") if row["route"]]
        for count in (count for count in COUNTS if len(rows) - count >= _LEAST_LEFT):
            trials = np.array([trial(rows, count, seed, shipped) for seed in range(given.seeds)])
            before, f1_before, after, f1_after = trials.T
            cut = 1 - after.mean() / before.mean()
            cuts += [cut] * (count == 100)
            print(
                f"| {name} | {count} | {before.mean():.1%} | {after.mean():.1%} ± "
                f"{after.std():.1%} | {cut:.0%} | {100 * (after - before).max():+.1f} "
                f"| {f1_before.mean():.2f} | {f1_after.mean():.2f} |"
            )
        print(f"Always retrieving: macro-F1 {scores(rows, ['retrieve'] * len(rows))[1]:.2f}")
    print(f"With 100 labels the errors fall by {np.mean(cuts):.0%}, on average over the sets.")


def trial(rows: list[Row], count: int, seed: int, shipped: Router) -> list[float]:
    shuffled = random.Random(seed).sample(rows, len(rows))
    labelled, rest = shuffled[:count], shuffled[count:]
    with tempfile.TemporaryDirectory() as folder:
        fitted = Router(tuning.fit(labelled, Path(folder), router=shipped).config)
        chosen = [each.route_batch([row["text"] for row in rest]) for each in (shipped, fitted)]
    return [score for each in chosen for score in scores(rest, [d.route for d in each])]


def scores(rows: list[Row], chosen: Sequence[str]) -> tuple[float, float]:
    """The share of errors, and macro-F1 over the routes that are labelled."""
    wanted = [row["route"] for row in rows]
    macro_f1 = f1_score(wanted, chosen, labels=sorted(set(wanted)), average="macro")
    return float(np.mean(np.array(wanted) != np.array(chosen))), macro_f1


if __name__ == "__main__":
    main()
