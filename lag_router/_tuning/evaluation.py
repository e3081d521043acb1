"""How well a router does on labelled traffic, and what it costs."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lag_router._errors import InputError
from lag_router._llm import LLMCall
from lag_router._routing.engine import Engine
from lag_router._routing.router import Router, engine_of, router_or_default
from lag_router._traffic.reader import Traffic
from lag_router._traffic.rows import Row
from lag_router._tuning import metrics
from lag_router._tuning.costs import Ledger
from lag_router._tuning.destinations import agreement, our_choice, rows_for
from lag_router._tuning.mistakes import Mistake, fair_sample, mistake
from lag_router._tuning.origin import noted_warnings, origin
from lag_router._tuning.prices import checked_assumptions, checked_prices
from lag_router._tuning.report import Report
from lag_router._tuning.trials import already_taught, offline, routed
from lag_router._tuning.verdict import ENOUGH_LABELS
from lag_router._types import ROUTES, SEARCHING, amend


class Outcome(NamedTuple):
    label: str | None
    route: str
    sources: tuple[str | None, str | None]  # its label's, and ours
    hops: int | None
    load: float
    chance: float | None  # the model's probability for the route that was chosen
    mistake: Mistake | None
    is_taught: bool
    is_shadow: bool
    is_in_unknown_language: bool
    milliseconds: tuple[float, float] | None


def evaluate(
    traffic: Traffic,
    router: Router | None = None,
    *,
    prices: Mapping[str, Sequence[float]] | None = None,
    assume: Mapping[str, Any] | None = None,
) -> Report:
    """Route the traffic, compare the routes with its labels, and work out what it costs.

    `prices` gives each model's price for a million input and output tokens, as in
    {"cheap": (0.1, 0.4), "capable": (2.5, 10)}. With them, the traffic needs no labels. `assume`
    changes what the costs assume, as in {"answer_tokens": 400}.
    """
    router = router_or_default(router)
    engine, config = offline(router), engine_of(router).config
    assumed = checked_assumptions(assume, config)
    ledger = Ledger(router, engine, checked_prices(prices, config), assumed)
    with noted_warnings() as warned:
        outcomes = list(_outcomes(engine, rows_for(engine, traffic), ledger))
        labelled = _labelled(outcomes, engine)
        if not (labelled or (prices and outcomes)):
            raise InputError(
                f"None of the {len(outcomes):,} rows has a label. Add a column named route that "
                f"holds {', '.join(ROUTES)}, or give its name as --label-column. `lag-router route "
                "--file` shows the routes alone, and --price what they cost."
            )
        if fitted_rows := sum(outcome.is_taught for outcome in outcomes):
            warnings.warn(
                f"The model was fitted on {fitted_rows:,} of these rows, so the figures flatter "
                "it. Evaluate on other rows.",
                stacklevel=2,
            )
        if unknown := sum(outcome.is_in_unknown_language for outcome in outcomes):
            warnings.warn(
                f"The model doesn't know the language of {unknown:,} of these {len(outcomes):,} "
                "messages, so each gets one search. Labelling them would not change that.",
                stacklevel=2,
            )
        ledger.warn_of_missing_prices()

    names = metrics.names_among(
        [*engine.routes, *(name for o in outcomes for name in (o.label, o.route))]
    )
    judged = [(o.chance, o.route == o.label) for o in labelled if o.chance is not None]
    counted = [(o.hops, o.load) for o in outcomes if o.hops is not None]
    return Report(
        rows=len(outcomes),
        labelled=len(labelled),
        **(_scores(labelled, names) if labelled else {}),
        **agreement(outcome.sources for outcome in outcomes),
        shares=metrics.shares(metrics.numbered([o.route for o in outcomes], names), names),
        **metrics.calibration(judged),
        hops_correlation=metrics.rank_correlation(counted),
        **ledger.figures(),
        routing_ms=_routing_ms([o.milliseconds for o in outcomes if o.milliseconds]),
        files=[os.fspath(traffic)] if isinstance(traffic, str | os.PathLike) else [],
        **origin(config),
        is_shadow=bool(labelled) and all(outcome.is_shadow for outcome in labelled),
        fitted_rows=fitted_rows,
        warnings=[*warned, *_if_too_few(len(labelled) or len(outcomes), bool(labelled))],
        worst_mistakes=fair_sample(outcome.mistake for outcome in labelled if outcome.mistake),
    )


def _outcomes(engine: Engine, rows: Iterable[Row], ledger: Ledger) -> Iterator[Outcome]:
    is_taught = already_taught(engine)
    routers_calls: list[LLMCall] = []
    for row, each in routed(engine, rows, routers_calls):
        decision = each.decision
        route, source = our_choice(row, decision, engine)
        ledger.add(row, each._replace(decision=amend(decision, route=route)))
        ledger.add_routing(routers_calls)
        routers_calls.clear()
        yield Outcome(
            label=row.route,
            route=route,
            sources=(row.source, source),
            hops=row.hops,
            load=decision.complexity.total,
            chance=decision.confidence if route == decision.route else None,
            mistake=mistake(row, decision, route) if row.route not in (None, route) else None,
            is_taught=is_taught(row),
            is_shadow=row.recorded is not None,
            is_in_unknown_language="unknown_language" in decision.flags,
            milliseconds=row.milliseconds,
        )


def _labelled(outcomes: Sequence[Outcome], engine: Engine) -> list[Outcome]:
    """Where no row names a route, a source's name says that it needs a search."""
    labelled = [outcome for outcome in outcomes if outcome.label]
    if labelled or not engine.chooser.sources:
        return labelled
    return [_as_a_search(outcome) for outcome in outcomes if outcome.sources[0]]


def _as_a_search(outcome: Outcome) -> Outcome:
    return outcome._replace(label=outcome.route if outcome.route in SEARCHING else "retrieve")


def _scores(labelled: Sequence[Outcome], names: Sequence[str]) -> dict[str, Any]:
    wanted = metrics.numbered([outcome.label for outcome in labelled], names)
    chosen = metrics.numbered([outcome.route for outcome in labelled], names)
    cells, headline = (
        metrics.confusion(wanted, chosen, names),
        metrics.headline(wanted, chosen, names),
    )
    matrix = [dict(zip(names, counts, strict=True)) for counts in cells.tolist()]
    labels = metrics.shares(wanted, names)
    commonest = max(("retrieve", *names), key=labels.__getitem__)
    return headline | {
        "accuracy_interval": metrics.share_interval(headline["accuracy"], len(labelled)),
        "baseline": {"route": commonest, "accuracy": labels[commonest]},
        "macro_f1_interval": metrics.macro_f1_interval(cells),
        "confusion": dict(zip(names, matrix, strict=True)),
        "by_route": metrics.by_route(wanted, chosen, names),
    }


def _routing_ms(timed: Sequence[tuple[float, float]]) -> dict[str, dict[str, float]] | None:
    """Percentiles, since the first message also waits for the model to load."""
    if not timed:
        return None
    each = np.percentile(timed, [50, 95], axis=0).T.tolist()
    routers = zip(("old_router", "lag_router"), each, strict=True)
    return {router: {"median": median, "p95": p95} for router, (median, p95) in routers}


def _if_too_few(count: int, has_labels: bool) -> list[str]:
    """Only the report says so, since a small check in a test suite is no mistake."""
    rows = "labelled rows" if has_labels else "rows"
    said = f"Too few {rows} ({count}) to rely on these figures. Give {ENOUGH_LABELS} or more."
    return [said] if count < ENOUGH_LABELS else []
