"""Whether the signals mean what they say: calibration, depth against hops, scope against topics."""

import random

import numpy as np
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from benchmarks.figures import Row, options, read_rows
from lag_router import Router
from lag_router._types import Signals

BINS = 10


def main() -> None:
    data = options(__doc__).parse_args().data
    rows = [r for r in read_rows(data / "test" / "workplace.jsonl") if not r.get("history")]

    unclear = [row["route"] == "clarify" for row in rows]
    error = calibration_error(unclear, [raw.ambiguity for raw in signals(rows)])
    print(f"workplace, expected calibration error of ambiguity: {error:.3f}, n = {len(rows)}")

    musique = read_rows(data / "qa" / "musique" / "questions.jsonl")
    for name, counted in {
        "lihua_world": [r for r in read_rows(data / "test" / "lihua_world.jsonl") if r.get("hops")],
        "musique": [row | {"hops": len(row["steps"])} for row in musique],
    }.items():
        pair = [raw.depth for raw in signals(counted)], [row["hops"] for row in counted]
        tau, rho = stats.kendalltau(*pair).statistic, stats.spearmanr(*pair).statistic
        print(f"{name}, depth against hops: τ {tau:.2f}, ρ {rho:.2f}, n = {len(counted)}")

    singles = [row for row in rows if row["route"] == "retrieve"]
    several = joined([row for row in singles if len(row["text"]) < 80], same_domain=False)
    for name, others in {
        "one look-up": singles,
        "one look-up, as long": [row for row in singles if len(row["text"]) >= 80],
        "two joined from one domain": joined(
            [row for row in singles if len(row["text"]) < 80], same_domain=True
        ),
    }.items():
        high, low = ([raw.scope for raw in signals(group)] for group in (several, others))
        area = roc_auc_score([1] * len(high) + [0] * len(low), high + low)
        print(
            f"scope, two joined from different domains: median {np.median(high):.2f}; "
            f"{name}: {np.median(low):.2f}, AUC {area:.2f}, n = {len(high)} and {len(low)}"
        )


def signals(rows: list[Row]) -> list[Signals]:
    scorer = Router().scorer
    return [scorer.trace(row["text"]).raw for row in rows]


def calibration_error(happened: list[bool], chances: list[float]) -> float:
    """The bins are quantiles, so each weighs the same."""
    observed, predicted = calibration_curve(happened, chances, n_bins=BINS, strategy="quantile")
    return float(np.abs(observed - predicted).mean())


def joined(rows: list[Row], same_domain: bool) -> list[Row]:
    rng, made = random.Random(0), []
    for row in rows:
        others = [r for r in rows if r is not row and (r["domain"] == row["domain"]) == same_domain]
        made.append({"text": f"{row['text']} {rng.choice(others)['text']}"})
    return made


if __name__ == "__main__":
    main()
