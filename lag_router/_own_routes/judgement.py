"""Whether a route claims a message: a judgement that was learnt on other applications.

Likeness can't tell: a question about cancelling is nearer to "cancel my plan" than "I'm leaving"
is. So a route that is a request wants a message that is both near it and a request, while a route
that is a subject wants only nearness. Its examples and description show which it is.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from zipfile import BadZipFile

import numpy as np

from lag_router._errors import ModelError
from lag_router._manifest import SHIPPED
from lag_router._own_routes.route import Route
from lag_router._own_routes.wording import Lexicon
from lag_router._scoring.vectors import Array, logistic, softmax
from lag_router._text import clip

FILE, VERSION = SHIPPED / "own_routes.npz", 1
CHARACTERS = 600  # that are read of a text: its start and its end
# A mention names an act without asking for it: it denies, supposes or recalls it.
KINDS = ("request", "look_up", "mention", "chat", "vague")


@dataclass(frozen=True, eq=False)
class Judgement:
    """What training learnt. But for the cues', the last row of some weights is their bias."""

    words: Array
    word_vectors: Array
    background: Array  # messages that give an embedder's likeness its scale
    cue_weights: Array  # for each of KINDS, and then for "this describes a request"
    meaning_weights: Array  # likewise
    route_weights: Array  # for "this route is a request"
    # Two conditions that a request's message must both meet, and the one for a subject's.
    claim_weights: Array
    claim_weights_with_embedder: Array
    thresholds: Array  # without an embedder and with one; for a request and for a subject

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.words.tolist(), self.word_vectors)

    def kinds(self, texts: Sequence[str]) -> Array:
        """Each text's chance of being each of KINDS."""
        return softmax(self._read(texts)[:, : len(KINDS)])

    def route_features(self, route: Route) -> Array:
        requests = self.kinds([clip(text, CHARACTERS) for text in route.examples])[:, 0]
        said_by_examples = (requests - 0.5).sum() / (len(requests) + 1)
        described = logistic(self._read([clip(route.description, CHARACTERS)])[0, -1])
        return np.array([said_by_examples, described - 0.5])

    def request_chances(self, routes: Sequence[Route]) -> Array:
        """Each route's chance of being a request, and not a subject."""
        features = np.array([self.route_features(route) for route in routes])
        return logistic(_linear(features, self.route_weights))

    def chances(self, features: Array, request_chances: Array, *, has_embedder: bool) -> Array:
        """The chance that each message belongs to each route."""
        weights = self.claim_weights_with_embedder if has_embedder else self.claim_weights
        return mixed(weights, features, request_chances)

    def needed(self, request_chances: Array, *, has_embedder: bool) -> Array:
        """The chance from which each route claims a message."""
        for_a_request, for_a_subject = self.thresholds[int(has_embedder)]
        return np.asarray(request_chances * for_a_request + (1 - request_chances) * for_a_subject)

    def _read(self, texts: Sequence[str]) -> Array:
        logits = np.zeros((len(texts), len(KINDS) + 1))
        for row, cues in zip(logits, map(self.lexicon.cues, texts), strict=True):
            row += np.array(cues.strengths) @ self.cue_weights[cues.buckets]
            row += _linear(cues.meanings, self.meaning_weights)
        return logits


def mixed(claim_weights: Array, features: Array, request_chances: Array) -> Array:
    first, second, on_subject = np.moveaxis(logistic(_linear(features, claim_weights)), -1, 0)
    return np.asarray(request_chances * first * second + (1 - request_chances) * on_subject)


def claim_features(routes: Sequence[Route], kinds: Array, likenesses: Sequence[Array]) -> Array:
    """By message and route. `likenesses` come from the lexicon, and then from any embedder."""
    of_message = np.log(np.column_stack([kinds, 1 - kinds[:, 0]]) + 0.01)[:, None]
    of_route = np.array([[[1 / (1 + len(route.examples))] for route in routes]])
    shape = (len(kinds), len(routes))
    parts = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in (of_message, of_route)]
    return np.concatenate([*parts, *likenesses], axis=-1)


@cache
def shipped_judgement() -> Judgement:
    try:
        with np.load(FILE) as stored:
            arrays = dict(stored)
    except (OSError, EOFError, ValueError, BadZipFile, zlib.error):  # the archive has checksums
        arrays = {}
    if arrays.pop("version", None) != VERSION:
        raise ModelError(f"The model file {FILE} is missing or damaged. Reinstall lag-router.")
    return Judgement(**arrays)


def _linear(features: Array, weights: Array) -> Array:
    return np.asarray(features @ weights[:-1] + weights[-1])
