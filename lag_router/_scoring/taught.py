"""What a fitted folder's rows teach about sources and the application's own routes.

That depends on the embedder, which `fit` may not have had. So a router learns it as it loads.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from lag_router._config import Config
from lag_router._manifest import FittedManifest
from lag_router._scoring.fitted import Lesson, kept_lessons
from lag_router._scoring.vectors import Array, dots, softmax, unit
from lag_router._scoring.wrappers import own_words

MAX_LABELS = 2000  # the latest: each is embedded at every start
_BIAS = 0.2  # the constant input, beside others whose length is 1
_STEPS = 200


class Label(NamedTuple):
    text: str
    route: str | None
    source: str | None = None


def taught_labels(config: Config) -> list[Label]:
    folder = config.model.folder
    manifest = FittedManifest.find(folder) if config.model.path else None
    if manifest is None or not manifest.teaches_destinations:
        return []
    return labels_of(kept_lessons(folder, manifest))


def labels_of(lessons: Iterable[Lesson]) -> list[Label]:
    alone = (lesson for lesson in lessons if lesson.text and not lesson.leans)
    return [Label(own_words(lesson.text), lesson.route, lesson.source) for lesson in alone]


class Correction(NamedTuple):
    """What to add to each choice's logit: a logistic regression that starts from the untaught."""

    centre: Array
    weights: Array  # a row for each choice

    @classmethod
    def learn(cls, features: Array, logits: Array, right: Sequence[int], variance: float) -> Self:
        """By Nesterov's gradient descent. `variance` is that of the prior on each weight."""
        centre = features.mean(0)
        inputs = _inputs(features, centre)
        wanted = np.equal.outer(right, np.arange(logits.shape[1]))
        curvature = np.linalg.norm(inputs.T @ inputs) / 2 + 1 / variance  # at most
        found = ahead = np.zeros((logits.shape[1], inputs.shape[1]))
        for step in range(_STEPS):
            slope = (softmax(logits + inputs @ ahead.T) - wanted).T @ inputs + ahead / variance
            found, before = ahead - slope / curvature, found
            ahead = found + step / (step + 3) * (found - before)
        return cls(centre, found)

    def of(self, features: Array) -> Array:
        return dots(_inputs(features, self.centre), self.weights)


def _inputs(features: Array, centre: Array) -> Array:
    return np.pad(unit(features - centre), [(0, 0), (0, 1)], constant_values=_BIAS).astype(float)
