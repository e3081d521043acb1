"""The figures, from scikit-learn and SciPy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lag_router._errors import needs_extra
from lag_router._scoring.vectors import Array
from lag_router._types import ROUTES

with needs_extra("tuning", "scipy", "sklearn"):
    from scipy import stats
    from sklearn import metrics

DIRECT, RETRIEVE, DECOMPOSE, CLARIFY = range(len(ROUTES))
# What it costs to choose a route wrongly. An invented answer is worst, then a needless question.
COSTS: Mapping[str, float] = {"direct": 3.0, "retrieve": 1.0, "decompose": 1.0, "clarify": 2.0}
OWN_ROUTE_COST = 2.0  # like a needless question, it leaves the person without an answer
_RESAMPLES = 1000
_BINS = np.linspace(0, 1, 11)


def names_among(routes: Iterable[str | None]) -> tuple[str, ...]:
    """ROUTES, and then those of the application's own."""
    return (*ROUTES, *sorted({route for route in routes if route}.difference(ROUTES)))


def numbered(routes: Sequence[str | None], names: Sequence[str] = ROUTES) -> Array:
    """Positions in `names`, and -1 for no label."""
    return np.array([names.index(route) if route else -1 for route in routes], dtype=int)


def confusion(wanted: Array, chosen: Array, names: Sequence[str] = ROUTES) -> Array:
    return np.asarray(metrics.confusion_matrix(wanted, chosen, labels=range(len(names))))


def headline(wanted: Array, chosen: Array, names: Sequence[str] = ROUTES) -> dict[str, Any]:
    cells = confusion(wanted, chosen, names)
    # Over the routes that occur as labels, so that one stray choice can't add a zero.
    macro_f1 = metrics.f1_score(wanted, chosen, labels=np.unique(wanted), average="macro")
    return {
        "accuracy": float(metrics.accuracy_score(wanted, chosen)),
        "macro_f1": float(macro_f1),
        "wrong_direct": _rate(cells[[RETRIEVE, DECOMPOSE]], DIRECT),
        "wrong_clarify": _rate(cells[:CLARIFY], CLARIFY),
    }


def macro_f1_interval(cells: Array) -> tuple[float, float]:
    """A 95% bootstrap. Resampling the matrix's cells is the same as resampling rows, and quick."""
    # Older SciPy's multinomial fails where the last cell is empty and rounding makes it negative.
    chance = np.random.RandomState(0)
    draws = chance.multinomial(cells.sum(), cells.ravel() / cells.sum(), _RESAMPLES)
    draws = draws.reshape(_RESAMPLES, *cells.shape)
    # Each resample has classes of its own, so that one call scores them all.
    classes = np.arange(_RESAMPLES * len(cells)).reshape(_RESAMPLES, -1)
    draw, wanted, chosen = np.indices(draws.shape).reshape(3, -1)
    scores = metrics.f1_score(
        classes[draw, wanted],
        classes[draw, chosen],
        average=None,
        sample_weight=draws.ravel(),
        zero_division=0,
    )
    means = np.mean(scores[classes], axis=1, where=draws.any(axis=2))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def by_route(
    wanted: Array, chosen: Array, names: Sequence[str]
) -> dict[str, dict[str, float | None]]:
    columns = metrics.precision_recall_fscore_support(
        wanted, chosen, labels=range(len(names)), zero_division=np.nan
    )
    return {
        route: {"precision": _number(precision), "recall": _number(recall), "f1": _number(f1)}
        for route, precision, recall, f1, _ in zip(names, *columns, strict=True)
    }


def calibration(judged: Sequence[tuple[float, bool]]) -> dict[str, Any]:
    """The expected calibration error over ten equal bins, and the curve behind it."""
    if not judged:
        return {"calibration_error": None, "calibration_curve": []}
    chances, right = np.transpose(judged)
    expected, observed = stats.binned_statistic(chances, [chances, right], bins=_BINS).statistic
    counts, _ = np.histogram(chances, _BINS)
    expected, observed, counts = (each[counts > 0] for each in (expected, observed, counts))
    return {
        "calibration_error": metrics.mean_absolute_error(observed, expected, sample_weight=counts),
        "calibration_curve": [
            {"probability": float(chance), "right": float(share), "rows": int(count)}
            for chance, share, count in zip(expected, observed, counts, strict=True)
        ],
    }


def rank_correlation(counted: Sequence[tuple[int, float]]) -> float | None:
    hops, loads = [count for count, _ in counted], [load for _, load in counted]
    if len(set(hops)) < 2 or len(set(loads)) < 2:
        return None
    return _number(stats.spearmanr(hops, loads).statistic)


def share_interval(share: float, rows: int) -> tuple[float, float]:
    low, high = stats.binomtest(round(share * rows), rows).proportion_ci(method="wilson")
    return float(low), float(high)


def shares(chosen: Array, names: Sequence[str]) -> dict[str, float]:
    return {route: float(np.mean(chosen == at)) for at, route in enumerate(names)}


def mistake_costs(
    wanted: Array, chosen: Array, costs: Mapping[str, float], names: Sequence[str] = ROUTES
) -> Array:
    prices = np.array([costs.get(route, OWN_ROUTE_COST) for route in names])
    return np.where((wanted >= 0) & (wanted != chosen), prices[chosen], 0.0)


def _rate(cells: Array, route: int) -> float | None:
    return float(cells[:, route].sum() / cells.sum()) if cells.any() else None


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
