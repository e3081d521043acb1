"""How like each route a message is, in a unit that means the same for any embedder."""

from collections.abc import Sequence

import numpy as np

from lag_router._own_routes.route import Route
from lag_router._scoring.vectors import Array, dots

_MOST_SPREADS = 10  # no training message lay further out
_NEIGHBOURS = 3
# An embedder that goes by shared words finds unrelated texts all equally unlike, so that one word
# in common would stand many spreads out. So a spread is at least this share of the room above
# the usual cosine.
_LEAST_SPREAD = 0.1


def texts_of(routes: Sequence[Route]) -> list[str]:
    """For each route, its name with its description, and then its examples."""
    return [
        text
        for route in routes
        for text in (f"{route.name.replace('_', ' ')}: {route.description}", *route.examples)
    ]


class Likeness:
    """One embedder's view of the routes.

    Embedders differ in how alike they find any two texts. So likeness is how far a cosine stands
    above those of some unrelated background messages with each other, in their standard deviations.
    """

    def __init__(self, routes: Sequence[Route], vectors: Array, background: Array) -> None:
        """`vectors` are those of `texts_of(routes)`. All are of unit length."""
        self._background, self._texts = background, vectors
        cosines = dots(background, background)[np.triu_indices(len(background), 1)]
        self._usual = float(cosines.mean())
        room = max(1 - self._usual, 1e-6)
        self._spread = max(float(cosines.std()), _LEAST_SPREAD * room)
        self.is_blind = room < 1e-3  # it finds all texts alike, as a test's stand-in may
        sizes = np.array([1 + len(route.examples) for route in routes])
        self._starts = sizes.cumsum() - sizes
        self._means = np.add.reduceat(vectors, self._starts) / sizes[:, None]
        # A route whose examples differ lies further from any one message, which this makes up for.
        cohesion = ((self._means**2).sum(1) - self._usual) / room
        self._gains = cohesion.clip(0.1, 1) ** -0.5

    def between(self, vectors: Array, others: Array) -> Array:
        return (dots(vectors, others) - self._usual) / self._spread

    def features(self, messages: Array) -> Array:
        """By message and route."""
        to_texts = self.between(messages, self._texts)
        to_centre = self.between(messages, self._means) * self._gains
        to_background = np.sort(self.between(messages, self._background))[:, -_NEIGHBOURS:]
        to_rival = _best_other(to_centre)
        features = np.broadcast_arrays(
            to_centre,
            np.maximum.reduceat(to_texts, self._starts, axis=1),  # to the nearest example
            to_texts[:, self._starts],  # to the description
            to_background.mean(1, keepdims=True),
            (to_centre.sum(1, keepdims=True) - to_centre) / len(self._means),  # to the other routes
            to_rival,
            np.minimum(to_centre - to_rival, 0),
        )
        return np.asarray(np.stack(features, axis=-1).clip(-_MOST_SPREADS, _MOST_SPREADS))


def _best_other(likeness: Array) -> Array:
    """For each route, the best of the others. One spread, which chance gives, is the least."""
    second, best = np.sort(np.pad(likeness, [(0, 0), (0, 2)], constant_values=1))[:, -2:].T
    return np.asarray(np.where(likeness == best[:, None], second[:, None], best[:, None]))
