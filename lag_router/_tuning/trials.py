"""Routing many rows: streamed, sampled, or watched for what decided them."""

import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from lag_router._config.fitted import FittedManifest
from lag_router._routing.conversation import Conversation
from lag_router._routing.router import Router, engine_of, router_or_default, with_engine
from lag_router._scoring.fitted import taught_lessons
from lag_router._traffic.rows import Row
from lag_router._types import Decision, Route, Signals

T = TypeVar("T")

_BATCH = 500
_FOLDS = 5
_RANGE = 1024  # beyond any raw signal, and exact in binary
_NOT_ITS_OWN = frozenset({"unknown_language", "scorer_failed", "clarified", "accepted_offer"})


class RowSignals(NamedTuple):
    """What the thresholds had to work on for one row."""

    raw: Signals
    route: Route
    scored: bool  # False for small talk, a rule and the like, which no threshold moves
    by_the_model: bool  # and it was neither guessed at, nor read together with an earlier turn

    @classmethod
    def of(cls, decision: Decision) -> "RowSignals":
        load = decision.complexity
        raw, scored = Signals(load.scope, load.depth, load.ambiguity), load.total > 0
        return cls(raw, decision.route, scored, scored and _NOT_ITS_OWN.isdisjoint(decision.flags))


def offline(router: Router | None) -> Router:
    """Our own choices, even where the rollout is off or in shadow, and nothing recorded."""
    router = router_or_default(router)
    unshadowed = with_engine(router, replace(engine_of(router), shadow=None))
    return with_engine(unshadowed, engine_of(unshadowed).with_settings(rollout={"state": "on"}))


def replaced_signals(router: Router) -> frozenset[str]:
    """Those that some provider other than the model gives."""
    links = (link for links in router.scorer._chains._rounds for link in links)
    return frozenset(link.signal for link in links if link.provider)


def as_scored(router: Router, row: Row) -> str | None:
    """The message as the model reads it: clipped, without a leading /mode, and redacted."""
    return router.scorer._gateway.redacted(Conversation.read(row.text).text)


def already_taught(router: Router) -> Callable[[Row], bool]:
    """Whether the router's head was fitted on a row, which then says nothing about new ones."""
    folder = router.config.model.folder
    if (manifest := FittedManifest.find(folder)) is None:
        return lambda _: False
    texts = {lesson.text for lesson in taught_lessons(folder, manifest)}
    return lambda row: bool(row.route) and as_scored(router, row) in texts


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def routed(router: Router, rows: Iterable[Row]) -> Iterator[tuple[Row, Decision]]:
    for batch in batches(rows):
        decisions = router.route_batch([row.text for row in batch], [row.history for row in batch])
        yield from zip(batch, decisions, strict=True)


def routes(router: Router, rows: Iterable[Row]) -> list[Route]:
    return [decision.route for _, decision in routed(router, rows)]


def observe(router: Router, rows: Iterable[Row]) -> list[RowSignals]:
    """Under a σ and weights that cancel out, a decision shows its raw signals, history and all."""
    sigma = {"type": "MinMax", "p01": 0, "p99": _RANGE}
    weights: dict[str, Any] = dict.fromkeys(Signals._fields, _RANGE)
    alone = with_engine(router, replace(engine_of(router), arbiter=None))
    probe = with_engine(
        alone,
        engine_of(alone).with_settings(
            sigma=dict.fromkeys(Signals._fields, sigma), weights=weights
        ),
    )
    return [RowSignals.of(decision) for _, decision in routed(probe, rows)]


def sample(rows: Iterable[Row], limit: int) -> tuple[list[Row], list[Row]]:
    """The labelled rows and the others, each cut to a seeded sample as they stream past."""
    kept: dict[str, list[Row]] = {"labelled": [], "unlabelled": []}
    counts = dict.fromkeys(kept, 0)
    chance = random.Random(0)
    for row in rows:
        kind = "labelled" if row.route else "unlabelled"
        counts[kind] += 1
        if counts[kind] <= limit:
            kept[kind].append(row)
        elif (position := chance.randrange(counts[kind])) < limit:
            kept[kind][position] = row
    for kind, count in counts.items():
        if count > limit:
            warnings.warn(f"Using a random {limit:,} of the {count:,} {kind} rows.", stacklevel=3)
    return kept["labelled"], kept["unlabelled"]


def folds(rows: Sequence[Row]) -> Iterator[tuple[list[int], list[int]]]:
    """Positions to fit on, and to judge on. Copies of a message stay on one side."""
    texts = sorted({row.text.casefold() for row in rows})
    random.Random(0).shuffle(texts)
    fold_of = {text: position % _FOLDS for position, text in enumerate(texts)}
    assigned = [fold_of[row.text.casefold()] for row in rows]
    for fold in sorted(set(assigned)):
        yield (
            [at for at, each in enumerate(assigned) if each != fold],
            [at for at, each in enumerate(assigned) if each == fold],
        )
