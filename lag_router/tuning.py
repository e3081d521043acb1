"""Measure, calibrate and fit the router on your own traffic. It needs the `tuning` extra."""

from lag_router._traffic.reader import read
from lag_router._tuning.calibration import calibrate
from lag_router._tuning.evaluation import evaluate
from lag_router._tuning.evaluators import halt_evaluator, route_evaluator
from lag_router._tuning.fitting import fit
from lag_router._tuning.report import Report, Tuning

__all__ = [
    "Report",
    "Tuning",
    "calibrate",
    "evaluate",
    "fit",
    "halt_evaluator",
    "read",
    "route_evaluator",
]
