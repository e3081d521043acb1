"""γ: has a wave of searches found anything new?"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from lag_router._reasoning.answer import Passage
from lag_router._reasoning.requests import Flow
from lag_router._reasoning.run import Run
from lag_router._text import clip

_COMPARED_CHARACTERS = 4000

Vector = Mapping[Any, float]


class Saturation:
    """Compares passages, never questions: "revenue in 2022" and "… in 2023" are nearly equal."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._earlier: dict[str, None] = {}
        self._embedded: dict[str, Vector] = {}

    def add_wave(self, passages: Sequence[Passage]) -> Flow[bool]:
        """Return whether the wave is saturated."""
        gamma, earlier = self._run.config.halting.gamma, list(self._earlier)
        texts = dict.fromkeys(clip(passage.text, _COMPARED_CHARACTERS) for passage in passages)
        new = [text for text in texts if text not in self._earlier]
        self._earlier |= texts
        vectors = None
        if new and earlier and gamma < 1 and self._run.has("embedder"):
            vectors = yield from self._embed([*earlier, *new])
        return is_saturated(list(texts), earlier, gamma, vectors)

    def _embed(self, texts: list[str]) -> Flow[Mapping[str, Vector] | None]:
        missing = [text for text in texts if text not in self._embedded]
        try:
            rows = yield from self._run.call("embedder", missing)
            vectors = [_unit(dict(enumerate(map(float, row)))) for row in rows]
            self._embedded |= dict(zip(missing, vectors, strict=True))
        except Exception as error:
            self._run.note("embedder", error, "token counts stand in")
            return None
        return self._embedded


def is_saturated(
    wave: Sequence[str],
    earlier: Sequence[str],
    gamma: float,
    vectors: Mapping[str, Vector] | None = None,
) -> bool:
    """Whether every text of the wave has a cosine above γ with an earlier one."""
    if not (wave and earlier) or gamma == 1:
        return False
    new = set(wave).difference(earlier)
    vectors = vectors or {
        t: _unit(Counter(re.findall(r"\w+", t.lower()))) for t in {*new, *earlier}
    }
    return all(any(_dot(vectors[a], vectors[b]) > gamma for b in earlier) for a in new)


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector.values()) or 1.0
    if not math.isfinite(length):
        raise ValueError("An embedding is not finite.")
    return {key: value / length for key, value in vector.items()}


def _dot(a: Vector, b: Vector) -> float:
    return sum(value * b.get(key, 0.0) for key, value in a.items())
