"""Settings that meet a budget, or that make the mistakes cost least."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._manifest import FittedManifest, encoder_manifest, model_digest
from lag_router._routing.engine import Engine
from lag_router._routing.router import Router, engine_of
from lag_router._traffic.reader import Traffic
from lag_router._traffic.rows import Row
from lag_router._tuning.config_file import save_config
from lag_router._tuning.destinations import rows_for
from lag_router._tuning.metrics import COSTS
from lag_router._tuning.report import MIN_JUDGED, Tuning
from lag_router._tuning.thresholds import Aim, Sample, fit_settings
from lag_router._tuning.tier_budget import fit_difficult_from
from lag_router._tuning.trials import (
    already_taught,
    folds,
    observe,
    offline,
    routed,
    routes,
    sample,
)
from lag_router._types import ROUTES

MIN_MESSAGES, MAX_ROWS = 10, 20_000
_BUDGETED = ("direct", "decompose", "clarify")  # retrieve takes the rest
_TOLERANCE = 0.02


def calibrate(
    traffic: Traffic,
    out: str | os.PathLike[str] | None = None,
    *,
    budget: Mapping[str, float] | None = None,
    costs: Mapping[str, float] | None = None,
    spend: bool = False,
    router: Router | None = None,
) -> Tuning:
    """Fit σ, the weights and the thresholds, and write them to the TOML file `out`.

    `budget` gives a route's greatest share, as in {"decompose": 0.15}. `costs` gives what it costs
    to choose a route wrongly, as in {"direct": 10}, and needs labels. Without labels, no more
    messages are decomposed than now, unless `spend` is true, which fills the budget for decompose.
    "capable" in a budget is the share that gets the capable model. Only `spend` raises that.
    """
    engine = offline(router)
    limits = _checked("budget", budget, (*_BUDGETED, "capable"), 1)
    capable = limits.pop("capable", None)
    aim = _aim(engine, limits, _checked("costs", costs, ROUTES), spend and "decompose" in limits)
    if spend and "decompose" not in limits and capable is None:
        raise InputError("--spend needs a budget to fill, as in --budget decompose=15%.")
    ours = _left_to_us(engine, rows_for(engine, traffic))
    labelled, unlabelled = sample(_untaught(engine, ours), MAX_ROWS)
    rows = labelled + unlabelled
    if (count := len({row.text.casefold() for row in rows})) < MIN_MESSAGES:
        raise InputError(f"Calibrating needs {MIN_MESSAGES} different messages, not {count}.")
    if not labelled and (costs or not budget):
        raise InputError(
            "No row has a usable label, so mistakes can't be counted. Add a column named route, "
            "give its name as --label-column, or give only a budget, as in --budget decompose=15%."
        )

    seen = Sample.of(rows, observe(engine, rows))
    before = routes(engine, rows)
    if "decompose" in limits and not (labelled or spend):
        most = min(limits["decompose"], before.count("decompose") / len(before))
        aim = aim._replace(budget=limits | {"decompose": most})
    settings, after, tiers = {}, before, None
    if labelled or limits:
        settings, after = fit_settings(seen, aim), _held_out_routes(engine, rows, seen, aim)
    if capable is not None:
        fitted = engine.with_settings(**settings) if settings else engine
        tiers = fit_difficult_from(engine, fitted, rows, capable, spend)
        settings["tiers"] = {"difficult_from": tiers.difficult_from}

    settings["model"] = {"digest": model_digest(engine.config.model.folder)}
    config = engine_of(router).with_settings(**settings).config
    result = Tuning._of(config, rows, before, after, aim.costs)
    _warn_of_shares(result, limits)
    judged = int(seen.by_the_model[: len(labelled)].sum())
    if labelled and judged < MIN_JUDGED and FittedManifest.find(engine.config.model.folder):
        warnings.warn(
            f"Only {judged} labelled rows are new to the fitted head and decided by it, which is "
            f"too few for an accuracy. Label {MIN_JUDGED} or more that `fit` has not seen.",
            stacklevel=2,
        )
        result = result._without_scores()
    elif labelled and not limits and result.after["cost"] > result.before["cost"]:
        warnings.warn(
            "On held-out rows the new settings did worse than the present ones, which may well "
            "suit this traffic already. Label more rows before you rely on them.",
            stacklevel=2,
        )
    if tiers:
        result = result._with_figure("capable", tiers.before, tiers.after)
    if out is not None:
        save_config(Path(out), result.config, settings)
    return result


def _held_out_routes(engine: Engine, rows: Sequence[Row], seen: Sample, aim: Aim) -> list[str]:
    found: dict[int, str] = {}
    for known, held in folds(rows):
        trial = engine.with_settings(**fit_settings(seen.at(known), aim))
        found.update(zip(held, routes(trial, (rows[at] for at in held)), strict=True))
    return [found[at] for at in range(len(rows))]


def _warn_of_shares(result: Tuning, budget: Mapping[str, float]) -> None:
    before, after = (each["shares"]["decompose"] for each in (result.before, result.after))
    if "decompose" in budget and after > before + _TOLERANCE:
        warnings.warn(
            f"These settings spend more: they decompose {after:.1%} of the messages, up from "
            f"{before:.1%}, and each of those takes several searches. That raises the bill.",
            stacklevel=3,
        )
    for name, most in budget.items():
        if (share := result.after["shares"][name]) > most + _TOLERANCE:
            warnings.warn(
                f"{name} takes {share:.1%} of the held-out rows, over its budget of {most:.1%}. "
                "Give more rows, or a budget that leaves room for those that no threshold decides, "
                "such as small talk.",
                stacklevel=3,
            )


def _left_to_us(engine: Engine, rows: Iterable[Row]) -> Iterator[Row]:
    """No threshold bears on a message of the application's own routes."""
    rows = (row for row in rows if row.route in (*ROUTES, None))
    if not engine.routes:
        return rows
    decided = routed(replace(engine, arbiter=None), rows)
    return (row for row, (decision, _) in decided if decision.route in ROUTES)


def _untaught(engine: Engine, rows: Iterable[Row]) -> Iterator[Row]:
    is_taught, taught = already_taught(engine), 0
    for row in rows:
        if is_taught(row):
            taught += 1
            row = row._replace(route=None)
        yield row
    if taught:
        warnings.warn(
            f"The head was fitted on {taught:,} of these rows, so they count as unlabelled.",
            stacklevel=4,
        )


def _aim(engine: Engine, budget: dict[str, float], costs: dict[str, float], spend: bool) -> Aim:
    """The load starts from the model's own settings, since those in use may be stale or unfit."""
    config, replaced = engine.config, engine.replaced_signals
    start = config
    if not replaced:
        own, schedule = Config(model=config.model), config.schedule.model_dump()
        schedule["tau" if "tau" in schedule else "tau0"] = own.schedule(0)
        start = Config(model=config.model, routing=config.routing, schedule=schedule)
    one_look_up = encoder_manifest(config.model.folder).one_look_up
    return Aim(budget, {**COSTS, **costs}, start, replaced, one_look_up, spend)


def _checked(
    name: str, given: Any, allowed: tuple[str, ...], most: float = 1e6
) -> dict[str, float]:
    if not isinstance(given, Mapping | None):
        raise InputError(f'{name} takes a dict by route, such as {{"decompose": 0.15}}.')
    for route, value in (given or {}).items():
        if route not in allowed:
            raise InputError(f"{name} is for {', '.join(allowed)}, not {route!r:.60}.")
        if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most):
            kind = "a share, such as 0.15 or 15%" if most == 1 else "from 0 to a million"
            raise InputError(f"In {name}, {route} should be {kind}, not {value!r:.60}.")
    return {route: float(value) for route, value in (given or {}).items()}
