"""Routers whose signals a test sets, so that it does not hang on the model's scores."""

from functools import partial

from lag_router import Config, Router

# The load is a quarter of the depth, so τ stands at a depth of 1.6.
THRESHOLDS = {
    "sigma": {"type": "MinMax", "p01": 0, "p99": 4},
    "weights": {"scope": 0, "depth": 1, "ambiguity": 0},
    "schedule": {"type": "Constant", "tau": 0.4},
}


def _constant(value, _message):
    return value


def scored(*, scope=0, depth=1, ambiguity=0, parts=None, **settings):
    """Each signal is a number, or what Router takes. `parts` are its other arguments."""
    routing = {"clarify_at": 0.8, "direct_below": 0.3, **settings.get("routing", {})}
    signals = {
        name: partial(_constant, given) if isinstance(given, int | float) else given
        for name, given in {"scope": scope, "depth": depth, "ambiguity": ambiguity}.items()
    }
    return Router(Config(**THRESHOLDS | settings | {"routing": routing}), **signals, **parts or {})
