"""A head fitted to a user's labels, and the messages most worth labelling next."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lag_router._config import Config
from lag_router._config.layers import merge
from lag_router._errors import InputError
from lag_router._manifest import encoder_folder, encoder_manifest
from lag_router._routing.conversation import Conversation
from lag_router._routing.engine import Engine
from lag_router._routing.router import Router, engine_of
from lag_router._scoring.fitted import FittedModel, Head, Lesson
from lag_router._scoring.loading import load_model
from lag_router._scoring.model import Model
from lag_router._scoring.taught import labels_of
from lag_router._scoring.wrappers import own_words
from lag_router._traffic.reader import Traffic
from lag_router._traffic.rows import Row
from lag_router._tuning.destinations import Destinations, agreement, is_known, rows_for
from lag_router._tuning.folder import claimed, save_folder
from lag_router._tuning.report import Tuning
from lag_router._tuning.trials import (
    RowSignals,
    as_scored,
    folds,
    observe,
    routed,
    sample,
)
from lag_router._types import ROUTES, Decision, Exchange

MIN_LABELS, MAX_ROWS = 5, 10_000
_SUGGESTIONS, _SHORTLIST = 20, 100


def fit(traffic: Traffic, out: str | os.PathLike[str], *, router: Router | None = None) -> Tuning:
    """Learn from the labelled rows, and write the folder `out`, which keeps a copy of them.

    The head is fitted for the model's own σ, weights and thresholds, which the result's `config`
    holds along with the router's other settings.
    """
    folder, engine = Path(out).absolute(), engine_of(router)
    if engine.replaced_signals - {"scope"}:
        raise InputError("This router replaces the signals that `fit` corrects. Use `calibrate`.")
    with claimed(folder):
        return _fit(traffic, folder, engine)


def _fit(traffic: Traffic, folder: Path, engine: Engine) -> Tuning:
    source = encoder_folder(engine.config.model.folder)
    encoder = load_model(source)
    settings = merge(engine.config.model_dump(), encoder_manifest(source).settings)
    config = Config(**merge(settings, {"model": {"path": source, "digest": None}}))
    shipped = _model_alone(config)
    rows, unlabelled = sample(
        _as_kept(engine, rows_for(engine, traffic)), MAX_ROWS, with_sources=True
    )
    rows = _latest(rows)
    lessons = list(map(_lesson, rows, observe(shipped, rows)))
    count = len({each.text.casefold() for each in lessons if each.teaches})
    if count < MIN_LABELS and sum(each.names_a_destination for each in lessons) >= MIN_LABELS:
        lessons = [each.model_copy(update={"teaches": []}) for each in lessons]
    elif count < MIN_LABELS:
        raise InputError(
            f"Fitting needs {MIN_LABELS} different labelled messages that the model decides (not "
            f"small talk, nor an unknown language), and there are {count}. Label a few dozen, in a "
            "column named route or given as --label-column. `lag-router route --file` writes one "
            "for you to correct."
        )
    readings = encoder.read([lesson.exchange() for lesson in lessons])

    def learn(positions: Sequence[int]) -> Head:
        taught = [at for at in positions if lessons[at].teaches]
        return Head.learn([readings[at] for at in taught], [lessons[at] for at in taught])

    destinations = Destinations(engine)
    teaches_destinations = any(lesson.names_a_destination for lesson in lessons)
    before = _decisions(destinations.taught(shipped, []), rows)
    after = list(before)
    for known, held in folds(rows):
        labels = labels_of(lessons[at] for at in known) if teaches_destinations else []
        trial = destinations.taught(shipped, labels).with_model(FittedModel(encoder, learn(known)))
        tried = _decisions(trial, (rows[at] for at in held))
        for position, decision in zip(held, tried, strict=True):
            after[position] = decision

    head = learn(range(len(rows)))
    config = config.model_copy(update={"model": config.model.model_copy(update={"path": folder})})
    result = _compared(config, engine, rows, before, after)
    asked = _worth_labelling(FittedModel(encoder, head), shipped, rows, unlabelled)
    save_folder(folder, source, head, lessons, config)
    if _thresholds(config) != _thresholds(engine.config):
        warnings.warn(
            "The head is fitted for the model's own σ, weights and thresholds, not for those in "
            "your config. Run `lag-router calibrate` with the folder, or set them again.",
            stacklevel=3,
        )
    if result.after.get("cost", 0) > result.before.get("cost", 0):
        warnings.warn(
            "On held-out rows the fitted head did worse than the shipped one. Label more rows, "
            "and check them for slips, before you use it.",
            stacklevel=3,
        )
    return result.model_copy(update={"worth_labelling": asked})


def _decisions(engine: Engine, rows: Iterable[Row]) -> list[Decision]:
    return [decision for _, (decision, _) in routed(engine, rows)]


def _compared(
    config: Config,
    engine: Engine,
    rows: Sequence[Row],
    before: Sequence[Decision],
    after: Sequence[Decision],
) -> Tuning:
    """The figures, of what this router can choose."""
    if lacking := sorted({row.route or "" for row in rows if not is_known(row.route, engine)}):
        warnings.warn(
            f"The config has no route named {', '.join(lacking):.200}, so the figures leave those "
            "labels out. The folder keeps them, and teaches a router that is given the routes.",
            stacklevel=4,
        )
    judged = [row if is_known(row.route, engine) else row._replace(route=None) for row in rows]
    result = Tuning._of(config, judged, [d.route for d in before], [d.route for d in after])
    for figures, decisions in (result.before, before), (result.after, after):
        pairs = zip((row.source for row in rows), (d.source for d in decisions), strict=True)
        if (share := agreement(pairs)["source_agreement"]) is not None:
            figures["source_agreement"] = share
    return result


def _model_alone(config: Config) -> Engine:
    """With the user's rules, but the model alone, and nothing cached, counted or recorded."""
    settings = config.model_dump(exclude={"providers", "cache", "telemetry", "rollout"})
    return replace(engine_of(Router(Config(**settings))), claimer=None)


def _thresholds(config: Config) -> tuple[object, ...]:
    return config.sigma, config.weights, config.schedule, config.routing


def _latest(rows: Sequence[Row]) -> list[Row]:
    """A message's last label wins, so that a correction replaces what the folder holds."""
    keys = [repr((row.text, row.history)) for row in rows]
    latest = dict(zip(keys, rows, strict=True))
    if replaced := sum(latest[key].route != row.route for key, row in zip(keys, rows, strict=True)):
        warnings.warn(
            f"A later label for the same message replaces {replaced:,} of the labels.", stacklevel=4
        )
    return list(latest.values())


def _as_kept(engine: Engine, rows: Iterable[Row]) -> Iterator[Row]:
    """The folder holds only what the model may see."""
    for number, row in enumerate(rows, 1):
        turns = Conversation.read("", row.history).history
        said = engine.gateway.all_redacted(turn.text for turn in turns)
        if (text := as_scored(engine, row)) is None or said is None:
            raise InputError(f"The redactor failed on row {number}, so nothing was written.")
        history = ({"role": t.role, "content": s} for t, s in zip(turns, said, strict=True))
        yield row._replace(text=text, history=tuple(history))


def _lesson(row: Row, seen: RowSignals) -> Lesson:
    teaches = ["depth", "ambiguity"] if seen.by_the_model and row.route in ROUTES else []
    if seen.is_settled:
        teaches = teaches[:1]  # its label owes its clarity to the history
    return Lesson.model_validate(
        {**row._asdict(), "source": row.source, "leans": seen.leans, "teaches": teaches}
    )


def _worth_labelling(
    model: Model, engine: Engine, labelled: Sequence[Row], unlabelled: Sequence[Row]
) -> list[str]:
    """Of the messages that the model is least confident of, those least like one another."""
    taken = {row.text.casefold() for row in labelled}
    fresh = {row.text.casefold(): row for row in unlabelled if not row.history}
    rows = [row for key, row in fresh.items() if key not in taken]
    seen = observe(engine, rows)
    texts = [row.text for row, each in zip(rows, seen, strict=True) if each.by_the_model]
    if not texts:
        return []
    readings = model.read([Exchange(own_words(text)) for text in texts])
    doubts = 1 - np.array([max(r.prediction().odds.of_routes().values()) for r in readings])
    shortlist = np.argsort(-doubts, kind="stable")[:_SHORTLIST]
    features = np.array([readings[at].features for at in shortlist])

    picked = [0]
    apart = np.linalg.norm(features - features[0], axis=1)
    while len(picked) < _SUGGESTIONS and apart.any():
        picked.append(int(np.argmax(apart * (doubts[shortlist] + 1e-9))))
        apart = np.minimum(apart, np.linalg.norm(features - features[picked[-1]], axis=1))
    return [texts[at] for at in shortlist[sorted(picked)]]
