"""The thresholds, fitted to the quantised model on the validation data."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score

from lag_router import ROUTES, Config
from lag_router._config.ladder import climb_all
from lag_router._types import Signals

DIRECT, RETRIEVE, DECOMPOSE, CLARIFY = range(len(ROUTES))
# On top of macro-F1: what it costs to answer a look-up directly, or to query a clear message.
WRONG_DIRECT_COST, WRONG_CLARIFY_COST = 1.0, 0.5
MAX_WRONG_DIRECT = 0.012  # of the look-ups: no gain in macro-F1 buys more

Array = NDArray[Any]


def fit_settings(
    raw: Array, routes: Array, weights: Array, shipped: Config
) -> dict[str, dict[str, Any]]:
    """Each message has a row of signals, its route's index in ROUTES, and a weight.

    σ and the signals' weights stay as shipped, so that a τ in a user's config keeps its meaning.
    """
    load = np.array([shipped._weigh(Signals(*row)).total for row in raw.tolist()])
    searches, is_clear = np.isin(routes, [RETRIEVE, DECOMPOSE]), routes != CLARIFY

    def merit(thresholds: tuple[float, ...]) -> tuple[float, float]:
        limits = dict(zip(("clarify", "direct", "decompose"), thresholds, strict=True))
        chosen = climb_all({"depth": raw[:, 1], "ambiguity": raw[:, 2], "load": load}, limits)
        wrong_direct = np.average(chosen == DIRECT, weights=weights * searches)
        wrong_clarify = np.average(chosen == CLARIFY, weights=weights * is_clear)
        return -max(wrong_direct, MAX_WRONG_DIRECT), float(
            f1_score(routes, chosen, average="macro", sample_weight=weights)
            - WRONG_DIRECT_COST * wrong_direct
            - WRONG_CLARIFY_COST * wrong_clarify
        )

    # The grid is coarse, because a fine one would fit the noise of so few messages.
    # In doubt, retrieve: neither `clarify` nor `direct` is taken against the odds.
    likely, unlikely = (0.7, 0.8), (0.2, 0.25, 0.3, 0.4, 0.5)
    # Plain look-ups crowd together, and a τ right beside them would tip many on other traffic.
    lowest = np.ceil(np.median(load[routes == RETRIEVE]) * 1.25 * 40) / 40
    grid = product(likely, unlikely, np.arange(lowest, 0.8, 0.025))
    clarify_at, direct_below, tau = (round(float(value), 3) for value in max(grid, key=merit))
    return {
        **shipped.model_dump(include={"sigma", "weights"}),
        "schedule": {"type": "Constant", "tau": tau},
        "routing": {"clarify_at": clarify_at, "direct_below": direct_below},
    }
