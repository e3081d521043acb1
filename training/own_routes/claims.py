"""The parts that weigh likeness and kind."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize
from sklearn.linear_model import LogisticRegression

from lag_router._own_routes.judgement import Judgement, claim_features
from lag_router._own_routes.likeness import Likeness, texts_of
from lag_router._scoring.vectors import logistic
from training.own_routes.material import Application

_PENALTY = 3
# Leaving these alone is the hard part, and real traffic has more of them than these applications.
_EMPHASIS = {"look_up": 3, "mention": 4}


class Case(NamedTuple):
    """An application, as a judgement that has not seen its words reads it."""

    application: Application
    features: np.ndarray  # by message and route
    route_features: np.ndarray

    @classmethod
    def read(
        cls, application: Application, judgement: Judgement, embedders: Sequence[Callable]
    ) -> "Case":
        routes, texts = list(application.routes), [each.text for each in application.messages]
        background = judgement.background.tolist()
        likenesses = [
            Likeness(routes, embed(texts_of(routes)), embed(background)).features(embed(texts))
            for embed in embedders
        ]
        features = claim_features(routes, judgement.kinds(texts), likenesses)
        return cls(application, features, np.array([*map(judgement.route_features, routes)]))

    @property
    def are_requests(self) -> np.ndarray:
        return np.array([kind == "request" for kind in self.application.routes.values()])

    @property
    def emphasis(self) -> np.ndarray:
        return np.array([_EMPHASIS.get(each.kind, 1) for each in self.application.messages])

    @property
    def belongs(self) -> np.ndarray:
        routes, messages, _ = self.application
        return np.array([[message.own == route.name for route in routes] for message in messages])


def route_weights(cases: Sequence[Case]) -> np.ndarray:
    features = np.concatenate([case.route_features for case in cases])
    labels = np.concatenate([case.are_requests for case in cases])
    model = LogisticRegression(C=30).fit(features, labels)
    return np.r_[model.coef_[0], model.intercept_]


def claim_weights(cases: Sequence[Case]) -> np.ndarray:
    """Two conditions for a request, and one for a subject."""
    columns = []
    for of_requests, conditions in ((True, 2), (False, 1)):
        chosen = [(case, case.are_requests == of_requests) for case in cases]
        features = np.concatenate([row for c, routes in chosen for row in c.features[:, routes]])
        labels = np.concatenate([c.belongs[:, routes].ravel() for c, routes in chosen])
        emphasis = np.concatenate([c.emphasis.repeat(routes.sum()) for c, routes in chosen])
        columns.append(_all_of(conditions, features, labels, emphasis))
    return np.hstack(columns)


def _all_of(
    conditions: int, features: np.ndarray, labels: np.ndarray, emphasis: np.ndarray
) -> np.ndarray:
    """Fit a product of logistic regressions, so that no condition can make up for another."""
    mean, spread = features.mean(0), features.std(0)
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, conditions)
        penalised = np.vstack([weights[:-1], np.zeros(conditions)])
        each = logistic(inputs @ weights)
        chances = each.prod(1).clip(1e-9, 1 - 1e-9)
        misfit = -emphasis @ np.log(np.where(labels, chances, 1 - chances))
        pulls = emphasis * np.where(labels, -1, chances / (1 - chances))
        slopes = inputs.T @ (pulls[:, None] * (1 - each))
        return misfit + _PENALTY * (penalised**2).sum() / 2, (slopes + _PENALTY * penalised).ravel()

    start = np.random.default_rng(0).normal(0, 0.1, inputs.shape[1] * conditions)
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, conditions)
    weights = found[:-1] / spread[:, None]
    return np.vstack([weights, found[-1] - mean @ weights])
