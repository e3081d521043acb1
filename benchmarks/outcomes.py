"""Replays what each route scored on each question, so that routers compare without an LLM."""

import numpy as np

from benchmarks.figures import Row, estimate, options, read_rows
from lag_router import Config, Router

# The development rows have no step counts, so a budget of 2.1 steps is stated as a share:
# retrieving takes 1 step, and decomposing is published as taking 3.35.
MAX_DECOMPOSED = (2.1 - 1) / (3.35 - 1)


def main() -> None:
    folder = options(__doc__).parse_args().data / "outcomes"
    development, test = read_rows(folder / "dev.jsonl"), read_rows(folder / "test.jsonl")
    loads = np.array([c.total for c in Router().scorer.score_batch(r["text"] for r in development)])
    taus = {f"{share:.0%} of dev": np.quantile(loads, 1 - share) for share in (0.2, 0.3, 0.4)}
    taus["best on dev"] = fitted_tau(development, loads)
    for name, routes in {
        "always retrieve": ["retrieve"] * len(test),
        "always decompose": ["decompose"] * len(test),
        "Adaptive-RAG's T5-large": [row["adaptive_rag"] for row in test],
        "lag-router": routed(Router(), test),
        **{
            f"τ = {tau:.2f}, {why}": routed(Router(Config(schedule={"tau": tau})), test)
            for why, tau in taus.items()
        },
    }.items():
        f1, steps = replayed(test, routes, "f1"), replayed(test, routes, "steps")
        print(f"{name:<26}F1 {estimate(f1)} at {np.mean(steps):.2f} steps")


def routed(router: Router, rows: list[Row]) -> list[str]:
    """Nobody is there to ask, so `clarify` counts as one search."""
    decisions = router.route_batch([row["text"] for row in rows])
    return ["retrieve" if each.route == "clarify" else each.route for each in decisions]


def replayed(rows: list[Row], routes: list[str], field: str) -> list[float]:
    return [row["outcomes"][route][field] for row, route in zip(rows, routes, strict=True)]


def fitted_tau(rows: list[Row], loads: np.ndarray) -> float:
    """The best F1 among the thresholds that keep within the budget."""
    once, several = (
        replayed(rows, [route] * len(rows), "f1") for route in ("retrieve", "decompose")
    )
    affordable = np.quantile(loads, 1 - np.linspace(0.1, MAX_DECOMPOSED, 12))
    return float(max(affordable, key=lambda tau: np.where(loads > tau, several, once).mean()))


if __name__ == "__main__":
    main()
