"""How well a router does on labelled traffic."""

import heapq
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lag_router._errors import InputError
from lag_router._routing.engine import Engine
from lag_router._routing.router import Router
from lag_router._text import clip
from lag_router._traffic.reader import Traffic
from lag_router._traffic.rows import Row
from lag_router._tuning import metrics
from lag_router._tuning.destinations import agreement, our_choice, rows_for
from lag_router._tuning.report import Report
from lag_router._tuning.trials import (
    already_taught,
    offline,
    routed,
)
from lag_router._types import ROUTES, SEARCHING

_WORST = 20
_QUOTED = 500
_USUAL_STEPS = 2


class Outcome(NamedTuple):
    label: str | None
    route: str
    sources: tuple[str | None, str | None]  # its label's, and ours
    hops: int | None
    load: float
    chance: float | None  # the model's probability for the route that was chosen
    mistake: dict[str, Any] | None


def evaluate(traffic: Traffic, router: Router | None = None) -> Report:
    """Route the traffic, and compare the routes with its labels."""
    engine = offline(router)
    outcomes = list(_outcomes(engine, rows_for(engine, traffic)))
    labelled = [outcome for outcome in outcomes if outcome.label]
    if not labelled and engine.chooser.sources:  # a source's name says that it needs a search
        labelled = [_as_a_search(outcome) for outcome in outcomes if outcome.sources[0]]
    if not labelled:
        raise InputError(
            f"None of the {len(outcomes):,} rows has a label. Add a column named route that holds "
            f"{', '.join(ROUTES)}, or give its name as --label-column. "
            "`lag-router route --file` shows the routes alone."
        )
    names = metrics.names_among(
        [*engine.routes, *(n for o in outcomes for n in (o.label, o.route))]
    )
    wanted = metrics.numbered([outcome.label for outcome in labelled], names)
    chosen = metrics.numbered([outcome.route for outcome in labelled], names)
    cells = metrics.confusion(wanted, chosen, names)
    matrix = [dict(zip(names, counts, strict=True)) for counts in cells.tolist()]
    judged = [(o.chance, o.route == o.label) for o in labelled if o.chance is not None]
    counted = [(o.hops, o.load) for o in outcomes if o.hops is not None]
    worst = heapq.nlargest(_WORST, (o for o in labelled if o.mistake), key=_gravity)
    return Report(
        rows=len(outcomes),
        labelled=len(labelled),
        **metrics.headline(wanted, chosen, names),
        macro_f1_interval=metrics.macro_f1_interval(cells),
        confusion=dict(zip(names, matrix, strict=True)),
        by_route=metrics.by_route(wanted, chosen, names),
        **agreement(outcome.sources for outcome in outcomes),
        shares=metrics.shares(
            metrics.numbered([outcome.route for outcome in outcomes], names), names
        ),
        **metrics.calibration(judged),
        hops_correlation=metrics.rank_correlation(counted),
        **_llm_calls(outcomes, engine.config.halting.t_max),
        worst_mistakes=[outcome.mistake for outcome in worst if outcome.mistake],
    )


def _outcomes(engine: Engine, rows: Iterable[Row]) -> Iterator[Outcome]:
    is_taught, taught = already_taught(engine), 0
    for row, (decision, _) in routed(engine, rows):
        taught += is_taught(row)
        route, source = our_choice(row, decision, engine)
        mistake = None
        if row.route and row.route != route:
            mistake = {"message": clip(row.text, _QUOTED), "label": row.route}
            mistake |= decision._without_text() | {"route": route}
        load = decision.complexity.total
        chance = decision.confidence if route == decision.route else None
        yield Outcome(row.route, route, (row.source, source), row.hops, load, chance, mistake)
    if taught:
        warnings.warn(
            f"The head was fitted on {taught:,} of these rows, so the figures flatter it. "
            "Evaluate on other rows.",
            stacklevel=3,
        )


def _as_a_search(outcome: Outcome) -> Outcome:
    return outcome._replace(label=outcome.route if outcome.route in SEARCHING else "retrieve")


def _gravity(outcome: Outcome) -> tuple[float, float]:
    return metrics.COSTS.get(outcome.route, metrics.OWN_ROUTE_COST), outcome.chance or 0.0


def _llm_calls(outcomes: Sequence[Outcome], t_max: int) -> dict[str, Any]:
    """A decomposition is a plan, a reading for each step, and the answer. The rest take one."""
    steps = (_USUAL_STEPS if each.hops is None else max(each.hops, 1) for each in outcomes)
    split = [2 + min(count, t_max) for count in steps]
    ours = sum(n if o.route == "decompose" else 1 for o, n in zip(outcomes, split, strict=True))
    baselines = {
        "llm_router": ours + len(outcomes),
        "always_decompose": sum(split),
        "always_retrieve": len(outcomes),
    }
    return {
        "llm_calls": ours,
        "llm_calls_saved": {name: calls - ours for name, calls in baselines.items()},
    }
