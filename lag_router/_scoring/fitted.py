"""A shipped encoder under the head that `lag-router fit` learnt."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lag_router._config.fitted import FittedManifest, model_digest
from lag_router._scoring.head import Head, Lesson
from lag_router._scoring.model import Model, Reading
from lag_router._telemetry import logger


class FittedModel(Model):
    def __init__(self, encoder: Model, head: Head) -> None:
        self._encoder, self._head = encoder, head

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        return [self._head.correct(reading) for reading in self._encoder.read(texts)]


def open_fitted(folder: Path, manifest: FittedManifest, encoder: Model) -> FittedModel:
    head, lessons = manifest.verified(folder, "head"), taught_lessons(folder, manifest)
    if manifest.encoder_digest == model_digest(manifest.encoder_folder):
        return FittedModel(encoder, Head(**{k: np.array(v) for k, v in json.loads(head).items()}))

    # In memory alone: the folder may be read-only, or shared with an older release.
    logger.warning(
        "%s was fitted on another encoder, so it is refitted from its rows at each start. "
        "To save the result, run: lag-router fit %s -o %s",
        *[folder] * 3,
    )
    readings = encoder.read([lesson.text for lesson in lessons])
    return FittedModel(encoder, Head.learn(readings, lessons))


def taught_lessons(folder: Path, manifest: FittedManifest) -> list[Lesson]:
    lines = manifest.verified(folder, "rows").splitlines()
    lessons = (Lesson.model_validate(json.loads(line)) for line in lines)
    return [lesson for lesson in lessons if lesson.teaches]
