"""How well each source fits a question: by the user's embedder, or else by BM25."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lag_router._errors import MissingExtraError
from lag_router._own_routes.judgement import CHARACTERS, shipped_judgement
from lag_router._scoring.embedded import Embedded, flag_for
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.taught import MAX_LABELS, Correction, Label
from lag_router._scoring.vectors import Array, dots, unit
from lag_router._sources.keywords import Keywords
from lag_router._sources.source import Source
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._types import Flag

# Fitted on benchmarks/sources/dev.json.
_DESCRIPTION_WEIGHT = 3  # in examples
_BARE_ALLOWANCE = 0.04  # questions lie further from a description alone than from one with examples
_KEYWORD_SCALE = 0.2  # so that the default margin means "within a fifth of the best BM25 score"
# Chosen on the tuning draw of benchmarks/own_routes/taught_sources.py.
_LOGIT = 0.1  # the lead in score that makes a source e times as likely
_VARIANCE = 5.0  # how far the rows may move the scores


class Match(NamedTuple):
    scores: Array  # one for each source
    nearness: float = math.inf  # to the nearest source. Only an embedder can tell.
    flags: tuple[Flag, ...] = ()

    def rivals(self, allowed: Collection[int], margin: float, most: int) -> list[int]:
        """The best of the allowed sources, then those within the margin of it."""
        narrowed = len(allowed) < len(self.scores)
        positions = np.array(sorted(allowed)) if narrowed else np.arange(len(self.scores))
        scores = self.scores[positions]
        close = np.flatnonzero(scores >= scores.max() - margin)
        return list(map(int, positions[close[np.argsort(-scores[close], kind="stable")[:most]]]))


class Similarity:
    """A source is one vector, the centre of its description and examples, however many it has.

    The rows that `fit` was given correct the scores.
    """

    def __init__(
        self, sources: Sequence[Source], embedder: Any, gateway: Gateway, taught: Sequence[Label]
    ) -> None:
        positions = {source.name.lower(): at for at, source in enumerate(sources)}
        named = [each for each in taught if (each.source or "").lower() in positions][-MAX_LABELS:]
        self._sources, self._taught = sources, [label.text for label in named]
        self._right = [positions[(label.source or "").lower()] for label in named]
        self._allowances = np.array([0 if s.examples else _BARE_ALLOWANCE for s in sources])
        self._embedded: Embedded[tuple[Array, Correction | None]] | None = None
        if embedder is not None:
            texts = [text for source in sources for text in (source.description, *source.examples)]
            self._embedded = Embedded([*texts, *self._taught], embedder, gateway)
        elif len(sources) > 1:
            _ = self._keywords  # so that a missing extra raises here

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_keywords"}

    def load(self) -> None:
        _ = self._embedded.load(self._learn, None) if self._embedded else self._keyword_correction

    def match(self, questions: Sequence[Sequence[str]], timeout: float) -> list[Match]:
        """Each question comes in one or more wordings."""
        if not questions or self._embedded is None:
            return [self._by_keywords(wordings) for wordings in questions]
        try:
            centres, correction = self._embedded.load(self._learn, timeout)
            texts = [text for wordings in questions for text in wordings]
            vectors = self._embedded.vectors(texts, timeout, as_queries=True)
        except Exception as error:
            log_fallback("The embedder", error, "keywords choose the source")
            return [self._by_keywords(wordings, flag_for(error)) for wordings in questions]
        scores = dots(vectors, centres)
        nearness = (scores + self._allowances).max(1)
        if correction:
            scores = scores + _LOGIT * correction.of(_features(texts, vectors))
        ends = np.cumsum([len(wordings) for wordings in questions])[:-1]
        by_question = zip(np.split(scores, ends), np.split(nearness, ends), strict=True)
        return [Match(each.mean(0), float(near.max())) for each, near in by_question]

    def _learn(self, vectors: Array) -> tuple[Array, Correction | None]:
        own, taught = np.split(vectors, [len(vectors) - len(self._taught)])
        starts = np.cumsum([0, *(1 + len(source.examples) for source in self._sources[:-1])])
        own[starts] *= _DESCRIPTION_WEIGHT
        centres = unit(np.add.reduceat(own, starts))
        if not self._taught:
            return centres, None
        features, logits = _features(self._taught, taught), dots(taught, centres) / _LOGIT
        return centres, Correction.learn(features, logits, self._right, _VARIANCE)

    def _by_keywords(self, wordings: Sequence[str], *flags: Flag) -> Match:
        scores = self._keyword_scores("\n".join(wordings))
        if correction := self._keyword_correction:
            scores = scores + _LOGIT * correction.of(_features(wordings)).mean(0)
        is_blind = len(self._sources) > 1 and not scores.any()
        return Match(scores, flags=(*flags, "no_keywords") if is_blind else flags)

    def _keyword_scores(self, question: str) -> Array:
        if len(self._sources) > 1:
            with suppress(MissingExtraError):
                found = self._keywords.scores(question)
                return np.asarray(found / (found.max() or 1) * np.float32(_KEYWORD_SCALE))
        return np.zeros(len(self._sources), np.float32)

    @cached_property
    def _keyword_correction(self) -> Correction | None:
        if not self._taught:
            return None
        logits = np.array([self._keyword_scores(text) for text in self._taught]) / _LOGIT
        return Correction.learn(_features(self._taught), logits, self._right, _VARIANCE)

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(
            [
                " ".join([s.name.replace("_", " "), s.description, *s.examples])
                for s in self._sources
            ]
        )


def _features(texts: Sequence[str], *vectors: Array) -> Array:
    """The words count too, since an old router may go by a term that the embedder plays down."""
    words = shipped_judgement().lexicon.embed([clip(text, CHARACTERS) for text in texts])
    return np.hstack([words, *vectors])
