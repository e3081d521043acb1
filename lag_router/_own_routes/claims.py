"""Which of the application's routes, if any, claims each message."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lag_router._own_routes.judgement import CHARACTERS, claim_features, shipped_judgement
from lag_router._own_routes.likeness import Likeness, texts_of
from lag_router._own_routes.route import Route
from lag_router._scoring.embedded import Embedded, flag_for
from lag_router._scoring.gateway import Gateway
from lag_router._scoring.taught import MAX_LABELS, Correction, Label
from lag_router._scoring.vectors import Array, logistic
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._types import ROUTES, Flag

_VARIANCE = 20.0  # how far the rows that `fit` was given may move the judgement


class Claim(NamedTuple):
    route: str | None = None
    chance: float | None = None
    flags: tuple[Flag, ...] = ()


class Claimer:
    def __init__(
        self, routes: Sequence[Route], embedder: Any, gateway: Gateway, taught: Sequence[Label]
    ) -> None:
        self.routes, self.embedder, self._gateway = routes, embedder, gateway
        self._taught = _bearing_on(routes, taught)
        self._examples = {
            _normalised(text): route.name for route in routes for text in route.examples
        }

    def load(self) -> None:
        _ = self._by_words if self.embedder is None else self._by_vectors(None)

    def claims(self, messages: Sequence[str], timeout: float) -> list[Claim]:
        """A message that the redactor fails on is left alone."""
        safe = [self._gateway.redacted(message) for message in messages]
        texts = [clip(text, CHARACTERS) for text in safe if text]
        found = iter(map(self._unless_an_example, texts, self._judged(texts, timeout)))
        return [next(found) if text else Claim() for text in safe]

    def _judged(self, texts: Sequence[str], timeout: float) -> list[Claim]:
        if not texts:
            return []
        if self.embedder is None:
            return self._by_words.claims(texts, None)
        embedded = self._embedded  # a damaged installation is not the embedder's fault
        try:
            judge = self._by_vectors(timeout)
            vectors = embedded.vectors(texts, timeout, as_queries=False)
        except Exception as error:
            log_fallback("The embedder", error, "own routes are judged by their words")
            flags = (flag_for(error),)
            return [claim._replace(flags=flags) for claim in self._by_words.claims(texts, None)]
        return judge.claims(texts, vectors)

    def _unless_an_example(self, text: str, claim: Claim) -> Claim:
        """So that adding a message to a route's examples is sure to mend a miss."""
        name = self._examples.get(_normalised(text))
        return Claim(name, None, claim.flags) if name else claim

    def _by_vectors(self, timeout: float | None) -> "_Judge":
        return self._embedded.load(partial(_Judge, self.routes, self._taught), timeout)

    @cached_property
    def _by_words(self) -> "_Judge":
        return _Judge(self.routes, self._taught, None)

    @cached_property
    def _embedded(self) -> "Embedded[_Judge]":
        texts = [*_compared(self.routes), *(label.text for label in self._taught)]
        return Embedded(texts, self.embedder, self._gateway)


class _Judge:
    """The shipped judgement, set up for these routes, and corrected by what `fit` was taught."""

    def __init__(
        self, routes: Sequence[Route], taught: Sequence[Label], vectors: Array | None
    ) -> None:
        """`vectors` are the embedder's, of the texts that are compared and then of those taught."""
        judgement, texts = shipped_judgement(), _compared(routes)
        own = len(texts) - len(judgement.background)
        spaces = [judgement.lexicon.embed(texts), *([] if vectors is None else [vectors])]
        likenesses = (Likeness(routes, each[:own], each[own : len(texts)]) for each in spaces)
        self._likenesses = [each for each in likenesses if not each.is_blind]
        self._routes, self._request_chances = routes, judgement.request_chances(routes)
        self._has_embedder = len(self._likenesses) > 1
        self._needed = _logit(
            judgement.needed(self._request_chances, has_embedder=self._has_embedder)
        )
        self._correction = None
        if taught:
            theirs = None if vectors is None else vectors[len(texts) :]
            leads, features = self._leads([label.text for label in taught], theirs)
            positions = {route.name: at for at, route in enumerate(routes, 1)}
            right = [positions.get(label.route or "", 0) for label in taught]
            self._correction = Correction.learn(features, leads, right, _VARIANCE)

    def claims(self, texts: Sequence[str], vectors: Array | None) -> list[Claim]:
        leads, features = self._leads(texts, vectors)
        if self._correction:
            leads = leads + self._correction.of(features)
        chances = logistic(leads[:, 1:] - leads[:, :1] + self._needed)
        return [
            Claim(self._routes[best - 1].name, round(float(row[best - 1]), 4)) if best else Claim()
            for best, row in zip(leads.argmax(1), chances, strict=True)
        ]

    def _leads(self, texts: Sequence[str], vectors: Array | None) -> tuple[Array, Array]:
        """Logits for no route and then for each, and the features that a correction reads."""
        judgement = shipped_judgement()
        kinds, spaces = judgement.kinds(texts), [judgement.lexicon.embed(texts)]
        if vectors is not None and self._has_embedder:
            spaces.append(vectors)
        near = [each.features(space) for each, space in zip(self._likenesses, spaces, strict=True)]
        features = claim_features(self._routes, kinds, near)
        chances = judgement.chances(
            features, self._request_chances, has_embedder=self._has_embedder
        )
        leads = np.pad(_logit(chances) - self._needed, [(0, 0), (1, 0)])
        return leads, np.hstack([*spaces, kinds / 2])


def _compared(routes: Sequence[Route]) -> list[str]:
    return [*texts_of(routes), *shipped_judgement().background.tolist()]


def _bearing_on(routes: Sequence[Route], taught: Sequence[Label]) -> list[Label]:
    """Rows that were labelled without these routes in mind say nothing against them."""
    names = {route.name for route in routes}
    if names.isdisjoint(label.route for label in taught):
        return []
    known = [label for label in taught if label.route in names or label.route in ROUTES]
    return [each._replace(text=clip(each.text, CHARACTERS)) for each in known[-MAX_LABELS:]]


def _normalised(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip("?!. ")


def _logit(chances: Array) -> Array:
    """Bounded, so that labels can overrule even a sure judgement."""
    bounded = chances.clip(0.005, 0.9999)
    return np.asarray(np.log(bounded / (1 - bounded)))
