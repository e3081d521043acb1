"""σ, the weights and the thresholds, fitted to the quantised model on the validation domains."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from lag_router import ROUTES
from lag_router._config.ladder import climb_all
from lag_router._types import Signals

DIRECT, RETRIEVE, DECOMPOSE, CLARIFY = range(len(ROUTES))
MIN_WEIGHT = 0.05  # a signal that earns less still shows in a decision
# On top of macro-F1: what it costs to answer a look-up directly, or to query a clear message.
WRONG_DIRECT_COST, WRONG_CLARIFY_COST = 1.0, 0.5
MAX_WRONG_DIRECT = 0.01  # of the look-ups: no gain in macro-F1 buys more

Array = NDArray[Any]


def fit_settings(raw: Array, routes: Array) -> dict[str, dict[str, Any]]:
    """`raw` has a row of signals for each message, and `routes` its index in ROUTES."""
    low, high = np.percentile(raw, [1, 99], axis=0).round(3)
    scaled = ((raw - low) / (high - low)).clip(0, 1)

    searches = np.isin(routes, [RETRIEVE, DECOMPOSE])
    (slopes,) = LogisticRegression(C=100).fit(scaled[searches], routes[searches] == DECOMPOSE).coef_
    weights = (slopes / slopes.max()).clip(min=MIN_WEIGHT).round(2)
    load = scaled @ weights

    def merit(thresholds: tuple[float, ...]) -> tuple[bool, float]:
        limits = dict(zip(("clarify", "direct", "decompose"), thresholds, strict=True))
        chosen = climb_all({"depth": raw[:, 1], "ambiguity": raw[:, 2], "load": load}, limits)
        wrong_direct = float(np.mean(chosen[searches] == DIRECT))
        return wrong_direct <= MAX_WRONG_DIRECT, float(
            f1_score(routes, chosen, average="macro")
            - WRONG_DIRECT_COST * wrong_direct
            - WRONG_CLARIFY_COST * np.mean(chosen[routes != CLARIFY] == CLARIFY)
        )

    # The grid is coarse, because a fine one would fit the noise of so few messages.
    # In doubt, retrieve: neither `clarify` nor `direct` is taken against the odds.
    likely, unlikely = (0.5, 0.6, 0.7, 0.8), (0.2, 0.3, 0.4, 0.5)
    # Plain look-ups crowd together, and a τ right beside them would tip many on other traffic.
    lowest = np.ceil(np.median(load[routes == RETRIEVE]) * 1.25 * 40) / 40
    grid = product(likely, unlikely, np.arange(lowest, 1.2, 0.025))
    clarify_at, direct_below, tau = (round(float(value), 3) for value in max(grid, key=merit))
    return {
        "sigma": {
            name: {"type": "MinMax", "p01": p01, "p99": p99}
            for name, p01, p99 in zip(Signals._fields, low.tolist(), high.tolist(), strict=True)
        },
        "weights": dict(zip(Signals._fields, weights.tolist(), strict=True)),
        "schedule": {"type": "Constant", "tau": tau},
        "routing": {"clarify_at": clarify_at, "direct_below": direct_below},
    }
