"""A shipped encoder under the head that `lag-router fit` learnt from a user's labels.

It needs only NumPy, so that a base install can refit the head when the encoder changes.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from lag_router._manifest import FittedManifest, model_digest
from lag_router._scoring.model import Model, Reading
from lag_router._scoring.vectors import Array, logistic
from lag_router._scoring.wrappers import exchange_of, own_words
from lag_router._telemetry import logger
from lag_router._types import ROUTES, Exchange

_DEPTH_STEPS, _OUTPUTS = 4, 5  # the steps, then ambiguity
# The prior's variances, chosen on validation data. All three centre on no correction.
_BIAS_VARIANCE, _SLOPE_VARIANCE, _FEATURE_VARIANCE = 1.0, 0.05, 30.0
_WHITENING_FLOOR = 0.5
_DOUBT = 20  # the evidence that earns half of a correction, chosen on validation data too


class Lesson(BaseModel):
    """A labelled row, as a fitted folder keeps it."""

    text: str
    route: str | None = None  # None where only its source was labelled
    source: str | None = None
    hops: int | None = None
    history: list[Any] = []
    leans: bool = False  # on its history, so its words alone don't show where it belongs
    teaches: list[Literal["depth", "ambiguity"]] = []  # the signals that decided its route

    @property
    def names_a_destination(self) -> bool:
        """A source, or a route of the application's own."""
        return bool(self.source) or self.route not in (*ROUTES, None)

    def exchange(self) -> Exchange:
        turns = ((turn["role"], turn["content"]) for turn in self.history)
        return exchange_of(own_words(self.text), turns)

    def targets(self) -> list[float]:
        """What each output should be, or NaN where the label doesn't say."""
        wanted = [np.nan] * _OUTPUTS
        if "depth" in self.teaches and self.route != "clarify":
            look_ups = {"direct": 0, "retrieve": 1}.get(self.route or "", max(self.hops or 0, 2))
            exact = self.route != "decompose" or look_ups == self.hops
            known = min(look_ups + exact, _DEPTH_STEPS)
            wanted[:known] = [float(look_ups > step) for step in range(known)]
        if "ambiguity" in self.teaches:
            wanted[_DEPTH_STEPS] = float(self.route == "clarify")
        return wanted


class Head(NamedTuple):
    """Each logit gains bias + slope · logit + weights · features."""

    biases: Array
    slopes: Array
    weights: Array

    @classmethod
    def learn(cls, readings: Sequence[Reading], lessons: Sequence[Lesson]) -> "Head":
        if not lessons:
            return cls(np.zeros(_OUTPUTS), np.zeros(_OUTPUTS), np.zeros((_OUTPUTS, 0)))
        features = np.array([reading.features for reading in readings], dtype=float)
        logits = np.array([reading.logits for reading in readings])
        targets = np.array([lesson.targets() for lesson in lessons])
        centre = features.mean(axis=0)
        basis = _basis(features - centre)
        spread = (features - centre) @ basis
        variances = np.r_[_BIAS_VARIANCE, _SLOPE_VARIANCE, [_FEATURE_VARIANCE] * basis.shape[1]]

        found = np.zeros((_OUTPUTS, len(variances)))
        for output, (shipped, wanted) in enumerate(zip(logits.T, targets.T, strict=True)):
            known = ~np.isnan(wanted)
            inputs = np.column_stack([np.ones(len(shipped)), shipped, spread])[known]
            found[output] = _most_probable(inputs, shipped[known], wanted[known], variances)
        found *= _trust(logits, targets)
        weights = found[:, 2:] @ basis.T
        return cls(found[:, 0] - weights @ centre, found[:, 1], weights)

    def correct(self, reading: Reading) -> Reading:
        if not self.weights.size:
            return reading
        shipped = np.array(reading.logits)
        logits = shipped + self.biases + self.slopes * shipped + self.weights @ reading.features
        return reading._replace(logits=logits.tolist())


def _trust(logits: Array, targets: Array) -> float:
    """The share of the correction to apply.

    Among few labels, two or three that contradict the model are likely oddities, and following
    them does harm. Many are a rule of the product, so they count by their square.
    """
    contradicting = int(((2 * targets - 1) * logits < 0).any(axis=1).sum())
    evidence = len(targets) + contradicting**2
    return evidence / (evidence + _DOUBT)


def _basis(centred: Array) -> Array:
    """Partly whitened, since training stretched the few directions that the shipped head reads.

    Rows come out with a mean square of 1, so one prior suits any encoder's width and scale.
    """
    _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    kept = lengths > 1e-6 * max(lengths[0], 1.0)
    energy = lengths[kept] ** 2
    if not kept.any():
        return np.zeros((centred.shape[1], 0))
    gains = 1 / (energy + _WHITENING_FLOOR * energy.mean())
    basis: Array = directions[kept].T * np.sqrt(gains * len(centred) / (energy @ gains))
    return basis


def _most_probable(inputs: Array, offsets: Array, targets: Array, variances: Array) -> Array:
    """Logistic regression with an offset and a normal prior, by Newton's method."""

    def loss(found: Array) -> float:
        misfit = np.logaddexp(0, (1 - 2 * targets) * (offsets + inputs @ found)).sum()
        return float(misfit + (found**2 / variances).sum() / 2)

    found = np.zeros(len(variances))
    for _ in range(50):
        chances = logistic(offsets + inputs @ found)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.diag(1 / variances)
        step = np.linalg.solve(curvature, inputs.T @ (targets - chances) - found / variances)
        while loss(found + step) > loss(found):
            step /= 2
        found += step
        if np.abs(step).max() < 1e-4:
            break
    return found


class FittedModel(Model):
    def __init__(self, encoder: Model, head: Head) -> None:
        self._encoder, self._head = encoder, head

    def read(self, exchanges: Sequence[Exchange]) -> list[Reading]:
        return [self._head.correct(reading) for reading in self._encoder.read(exchanges)]

    def pieces(self, text: str) -> tuple[str, ...]:
        return self._encoder.pieces(text)


def open_fitted(folder: Path, manifest: FittedManifest, encoder: Model) -> FittedModel:
    head = manifest.verified(folder, "head")
    if manifest.encoder_digest == model_digest(manifest.encoder_folder):
        rows = folder / manifest.file("rows")
        if os.access(rows, os.R_OK) or not rows.exists():  # a service may run as another user
            manifest.verified(folder, "rows")
        return FittedModel(encoder, Head(**{k: np.array(v) for k, v in json.loads(head).items()}))

    # In memory alone: the folder may be read-only, or shared with an older release.
    logger.warning(
        "%s was fitted on another encoder, so it is refitted from its rows at each start. "
        "To save the result, run: lag-router fit %s -o %s",
        *[folder] * 3,
    )
    lessons = [lesson for lesson in kept_lessons(folder, manifest) if lesson.teaches]
    readings = encoder.read([lesson.exchange() for lesson in lessons])
    return FittedModel(encoder, Head.learn(readings, lessons))


def kept_lessons(folder: Path, manifest: FittedManifest) -> list[Lesson]:
    lines = manifest.verified(folder, "rows").splitlines()
    return [Lesson.model_validate(json.loads(line)) for line in lines]
