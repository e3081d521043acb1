"""How closely `calibrate` meets a budget for decompose, on unseen rows of the same traffic."""

import random

import numpy as np

from benchmarks.figures import read_rows
from benchmarks.traffic import set_up
from lag_router import Router, tuning

_UNSEEN = 5000


def main() -> None:
    given, router = set_up(__doc__)
    files = [*sorted((given.data / "test").glob("*.jsonl")), given.data / "outcomes" / "test.jsonl"]
    rows = (row for file in files for row in read_rows(file))
    texts = [row["text"] for row in rows if "text" in row and not row.get("history")]

    print(f"{len(texts):,} unlabelled messages, {given.seeds} seeds, {_UNSEEN:,} unseen rows")
    print("| Budget | Rows fitted on | Unseen share | Mean miss | Worst miss |")
    for budget, count in [(0.15, 200), (0.15, 1000), (0.15, 3000), (0.05, 3000), (0.25, 3000)]:
        shares = []
        for seed in range(given.seeds):
            shuffled = random.Random(seed).sample(texts, len(texts))
            tuned = tuning.calibrate(
                shuffled[:count], budget={"decompose": budget}, spend=True, router=router
            )
            decisions = Router(tuned.config).route_batch(shuffled[count:][:_UNSEEN])
            shares.append(np.mean([decision.route == "decompose" for decision in decisions]))
        misses = 100 * np.abs(np.array(shares) - budget)
        print(
            f"| {budget:.0%} | {count:,} | {np.mean(shares):.1%} | {misses.mean():.1f} "
            f"| {misses.max():.1f} |"
        )


if __name__ == "__main__":
    main()
