"""σ, the weights and the thresholds, fitted to a sample's raw signals."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lag_router._config import Config
from lag_router._config.ladder import climb_all
from lag_router._errors import needs_extra
from lag_router._scoring.vectors import Array
from lag_router._traffic.rows import Row
from lag_router._tuning.metrics import DECOMPOSE, RETRIEVE, mistake_costs, numbered
from lag_router._tuning.trials import RowSignals
from lag_router._types import ROUTES, Signals

with needs_extra("tuning", "sklearn"):
    from sklearn.linear_model import LogisticRegression

_MIN_WEIGHT = 0.05  # a signal that earns less still shows in a decision
_HALF_TRUSTED_AT = 30  # labels of the rarer kind, at which fitted and shipped weights count alike
_CANDIDATES = 500


class Aim(NamedTuple):
    budget: Mapping[str, float]
    costs: Mapping[str, float]
    start: Config  # what to stay near where the rows don't say
    replaced: frozenset[str]  # the signals that the user's own providers give
    one_look_up: Signals
    spend: bool  # whether the budget for decompose is to be filled


class Sample(NamedTuple):
    """One entry a row."""

    raw: Array
    added_scope: Array
    wanted: Array
    fixed: Array  # its route where no threshold decides it, else -1
    by_the_model: Array

    @classmethod
    def of(cls, rows: Sequence[Row], seen: Sequence[RowSignals]) -> "Sample":
        return cls(
            np.array([each.raw for each in seen]),
            np.array([each.added_scope for each in seen]),
            numbered([row.route for row in rows]),
            numbered([None if each.scored else each.route for each in seen]),
            np.array([each.by_the_model for each in seen]),
        )

    def at(self, positions: Sequence[int]) -> "Sample":
        return Sample(*(column[list(positions)] for column in self))

    def loads(self, config: Config) -> Array:
        weighed = [config._weigh(Signals(*raw)) for raw in self.raw.tolist()]
        scopes = np.array([each.scope for each in weighed])
        added = np.maximum(self.added_scope, -scopes)  # no signal goes below zero
        return np.asarray(np.add([each.total for each in weighed], added))

    def routes(self, loads: Array, limits: Mapping[str, float], disabled: Sequence[str]) -> Array:
        """The ladder, for all rows at once. The real one judges the result."""
        _, depth, ambiguity = self.raw.T
        values = {"depth": depth, "ambiguity": ambiguity, "load": loads}
        climbed = climb_all(values, limits, is_guess=~self.by_the_model)
        chosen = np.where(self.fixed >= 0, self.fixed, climbed)
        for route in disabled:
            chosen[chosen == ROUTES.index(route)] = RETRIEVE
        return chosen


def fit_settings(sample: Sample, aim: Aim) -> dict[str, Any]:
    sigma = _sigma(sample, aim)
    weights = _weights(sample, sigma, aim.start)
    limits = _limits(sample, Config(sigma=sigma, weights=weights), aim)
    schedule = aim.start.schedule.model_dump()
    return {
        "sigma": sigma,
        "weights": weights,
        "schedule": schedule | {"tau" if "tau" in schedule else "tau0": limits["decompose"]},
        "routing": {"clarify_at": limits["clarify"], "direct_below": limits["direct"]},
    }


def _sigma(sample: Sample, aim: Aim) -> dict[str, Any]:
    sigma = aim.start.sigma.model_dump()
    if not sample.by_the_model.any():
        return sigma
    ranges = np.percentile(sample.raw[sample.by_the_model], [1, 99], axis=0).T
    for (name, known), (low, high) in zip(aim.start.sigma, ranges, strict=True):
        low, high = (float(f"{value:.6g}") for value in (low, high))
        # Stretching a signal that hardly varies here would only magnify its noise.
        if high > low and (name in aim.replaced or known(high) - known(low) > 0.5):
            sigma[name] = {"type": "MinMax", "p01": low, "p99": high}
    return sigma


def _weights(sample: Sample, sigma: Mapping[str, Any], start: Config) -> dict[str, float]:
    """By how well each signal tells several look-ups from one."""
    weights = np.array([weight for _, weight in start.weights])
    searches = sample.by_the_model & np.isin(sample.wanted, [RETRIEVE, DECOMPOSE])
    several = sample.wanted[searches] == DECOMPOSE
    if rarer := min(several.sum(), (~several).sum()):
        level = Config(sigma=sigma).sigma
        scaled = [
            [scale(value) for (_, scale), value in zip(level, raw, strict=True)]
            for raw in sample.raw[searches].tolist()
        ]
        (slopes,) = LogisticRegression(C=10).fit(scaled, several).coef_
        if slopes.max() > 0:
            trust = rarer / (rarer + _HALF_TRUSTED_AT)
            weights = trust * (slopes / slopes.max()).clip(min=_MIN_WEIGHT) + (1 - trust) * weights
    return dict(zip(Signals._fields, weights.round(3).tolist(), strict=True))


def _limits(sample: Sample, weighed: Config, aim: Aim) -> dict[str, float]:
    routing, loads = aim.start.routing, sample.loads(weighed)
    limits = aim.start._limits()

    def routes(**changed: float) -> Array:
        return sample.routes(loads, limits | changed, routing.disabled)

    _, depth, ambiguity = sample.raw[sample.fixed < 0].T
    candidates = {
        "clarify": [1.0, *(value for value in _between(ambiguity) if value < 1)],
        "direct": [0.0, *_between(depth)],
        "decompose": [round(loads.max() + 0.001, 4), *_between(loads[sample.fixed < 0])],
    }
    has_labels = (sample.wanted >= 0).any()
    if aim.spend and not has_labels:
        # With no labels to say otherwise, the budget is spent, though never on a plain look-up.
        plain = 0.0 if aim.replaced else weighed._weigh(aim.one_look_up).total
        limits["decompose"] = round(plain + 0.001, 4)
    else:  # the load has a new scale, so start from the τ that changes the fewest routes
        old = sample.routes(sample.loads(aim.start), limits, routing.disabled)
        tau = limits["decompose"]
        limits["decompose"] = min(
            [tau, *candidates["decompose"]],
            key=lambda value: ((routes(decompose=value) != old).sum(), abs(value - tau)),
        )

    def regret(route: str, value: float, present: Array) -> tuple[float, ...]:
        """The budget comes first. Then a move must save more than its own standard error."""
        chosen = routes(**{route: value})
        excess = np.mean(chosen == ROUTES.index(route)) - aim.budget.get(route, 1.0)
        after, before = (mistake_costs(sample.wanted, r, aim.costs) for r in (chosen, present))
        cost = (after - before).sum() + np.linalg.norm(after - before)
        moved = (chosen != present).sum(), abs(value - limits[route])
        return max(float(excess), 0.0), round(cost, 6), *moved

    # In the policy's order, since a later threshold can't change an earlier route's share.
    for route, values in candidates.items():
        if has_labels or route in aim.budget:
            key = partial(regret, route, present=routes())
            limits[route] = min([limits[route], *values], key=key)
    return {route: float(value) for route, value in limits.items()}


def _between(values: Array) -> list[float]:
    """Midway between neighbours, which leaves the most room on both sides."""
    if len(distinct := np.unique(values)) < 2:
        return []
    at_ranks = np.quantile(values, np.linspace(0, 1, _CANDIDATES), method="lower")
    below = np.unique(np.searchsorted(distinct, at_ranks).clip(max=len(distinct) - 2))
    midpoints = (distinct[below] + distinct[below + 1]) / 2
    return [float(f"{value:.6g}") for value in midpoints if value > 0]
