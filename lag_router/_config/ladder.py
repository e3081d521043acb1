"""The ladder of thresholds: the first rung that holds gives the route, and if none does, retrieve.

The policy, calibration, training and the meter all read this one table.
"""

import operator
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from lag_router._types import ROUTES, SEARCHING, Route

Limits = Mapping[str, float]  # each rung's threshold, by its route

_TESTS = {">=": operator.ge, "<": operator.lt, ">": operator.gt}


class Rung(NamedTuple):
    route: Route
    reads: Literal["ambiguity", "depth", "load"]  # a raw signal, or CL(q)
    test: Literal[">=", "<", ">"]
    reason: str

    def holds(self, values: Mapping[str, Any], limits: Limits) -> Any:
        """The values may be one message's numbers, or arrays for many."""
        return _TESTS[self.test](values[self.reads], limits[self.route])


LADDER = (
    Rung("clarify", "ambiguity", ">=", "It is too unclear to search for (ambiguity {ambiguity})."),
    Rung("direct", "depth", "<", "It needs no look-up (depth {depth})."),
    Rung("decompose", "load", ">", "It needs several look-ups (load {load} > τ {tau})."),
)
OTHERWISE = "One look-up should meet it (load {load} ≤ τ {tau})."


def climb_all(values: Mapping[str, Any], limits: Limits, is_guess: Any = False) -> Any:
    """For arrays of values, each message's position in ROUTES. A guess is always searched for."""
    import numpy as np  # which is slow to import

    holding = [
        rung.holds(values, limits) & (rung.route in SEARCHING or np.logical_not(is_guess))
        for rung in LADDER
    ]
    routes = [ROUTES.index(rung.route) for rung in LADDER]
    return np.select(holding, routes, ROUTES.index("retrieve"))
