"""Routing many rows: streamed, sampled, or watched for what decided them."""

import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

from lag_router._llm import LLMCall, tallied
from lag_router._manifest import FittedManifest
from lag_router._routing.analysis import Analysis
from lag_router._routing.conversation import Conversation
from lag_router._routing.engine import Engine
from lag_router._routing.path import Routed
from lag_router._routing.policy import additions, steered
from lag_router._routing.router import Router, engine_of
from lag_router._scoring.fitted import kept_lessons
from lag_router._traffic.rows import Row
from lag_router._types import Signals, is_guess

T = TypeVar("T")

_BATCH = 500
_FOLDS = 5


class RowSignals(NamedTuple):
    """What the thresholds had to work on for one row."""

    raw: Signals
    added_scope: float  # by rules, to the load
    route: str
    scored: bool  # False for small talk, a rule and the like, which no threshold moves
    by_the_model: bool
    is_settled: bool
    leans: bool = False  # on its history


def offline(router: Router | None) -> Engine:
    """Our own choices, even where the rollout is off or in shadow, and nothing recorded."""
    return replace(engine_of(router), shadow=None).with_settings(rollout={"state": "on"})


def is_by_the_model(analysis: Analysis) -> bool:
    """It was scored, and neither guessed at nor joined to an earlier turn by rules."""
    return analysis.raw is not None and not (is_guess(analysis.flags) or analysis.is_joined)


def as_scored(engine: Engine, row: Row) -> str | None:
    """The message as the model reads it: clipped, without a leading /mode, and redacted."""
    return engine.gateway.redacted(Conversation.read(row.text).text)


def already_taught(engine: Engine) -> Callable[[Row], bool]:
    """Whether the engine's head was fitted on a row, which then says nothing about new ones."""
    folder = engine.config.model.folder
    if (manifest := FittedManifest.find(folder)) is None:
        return lambda _: False
    lessons = kept_lessons(folder, manifest)
    texts = {each.text for each in lessons if each.teaches or each.names_a_destination}
    return lambda row: bool(row.route or row.source) and as_scored(engine, row) in texts


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def routed(
    engine: Engine, rows: Iterable[Row], llm_calls: list[LLMCall] | None = None
) -> Iterator[tuple[Row, Routed]]:
    """`llm_calls` gains those that the router makes, as to its arbiter."""
    for batch in batches(rows):
        conversations = [Conversation.read(row.text, row.history) for row in batch]
        tally = [] if llm_calls is None else llm_calls
        yield from zip(batch, tallied(tally, engine.decide, conversations, None), strict=True)


def routes(engine: Engine, rows: Iterable[Row]) -> list[str]:
    return [decision.route for _, (decision, _) in routed(engine, rows)]


def observe(engine: Engine, rows: Iterable[Row]) -> list[RowSignals]:
    seen = []
    for _, (decision, analysis) in routed(replace(engine, arbiter=None), rows):
        config = engine.config_for(decision.mode)
        scored = analysis.raw is not None and "redaction_failed" not in analysis.flags
        raw = steered(analysis, config)[0] if scored else Signals(0.0, 0.0, 0.0)
        added = additions(analysis, config).scope if scored else 0.0
        by_the_model, is_settled = is_by_the_model(analysis), analysis.is_settled
        leans = analysis.relation is not None
        seen.append(RowSignals(raw, added, decision.route, scored, by_the_model, is_settled, leans))
    return seen


def sample(
    rows: Iterable[Row], limit: int, *, with_sources: bool = False
) -> tuple[list[Row], list[Row]]:
    """The labelled rows and the others, each cut to a seeded sample as they stream past."""
    kept: dict[str, list[Row]] = {"labelled": [], "unlabelled": []}
    counts = dict.fromkeys(kept, 0)
    chance = random.Random(0)
    for row in rows:
        kind = "labelled" if row.route or (with_sources and row.source) else "unlabelled"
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
