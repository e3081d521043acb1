"""The thresholds, chosen on applications that were left out of the learning."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lag_router._own_routes.judgement import mixed
from lag_router._scoring.vectors import logistic
from training.own_routes import claims
from training.own_routes.claims import Case

# The shares that the routes may take: of an application's look-ups, mentions and chat, and of
# strays, some of which do belong to a route. Requests that have no route are only reported.
TAKEN, STRAYS_TAKEN = 0.05, 0.15

Folds = Sequence[Sequence[Case]]


class Outcome(NamedTuple):
    among_requests: bool  # all of its application's routes are requests
    kind: str
    is_own: bool
    is_right: bool  # the likeliest route is its own
    chance: float  # of that route


def thresholds(whole: Folds, thin: Folds) -> list[float]:
    """For a route that is a request, and for one that is a subject. It prints how they do."""
    outcomes, found = list(left_out(whole, thin)), []
    for name, among_requests in {"requests": True, "subjects": False}.items():
        group = [each for each in outcomes if each.among_requests == among_requests]
        others = [each for each in group if not each.is_own]
        usual = [each.chance for each in others if each.kind not in ("stray", "request")]
        strays = [each.chance for each in others if each.kind == "stray"]
        threshold = float(max(np.quantile(usual, 1 - TAKEN), np.quantile(strays, 1 - STRAYS_TAKEN)))
        reached = np.mean([o.is_right and o.chance >= threshold for o in group if o.is_own])
        taken = ", ".join(
            f"{kind} {np.mean([o.chance >= threshold for o in others if o.kind == kind]):.1%}"
            for kind in sorted({each.kind for each in others})
        )
        print(f"  {name}: from {threshold:.2f}, {reached:.1%} reach their route. Taken: {taken}")
        found.append(threshold)
    return found


def left_out(whole: Folds, thin: Folds) -> Iterator[Outcome]:
    for at, fold in enumerate(whole):
        rest = [
            c for folds in (whole, thin) for other in (*folds[:at], *folds[at + 1 :]) for c in other
        ]
        claim_weights, route_weights = claims.claim_weights(rest), claims.route_weights(rest)
        for case in fold:
            requests = logistic(case.route_features @ route_weights[:-1] + route_weights[-1])
            chances = mixed(claim_weights, case.features, requests)
            rows = zip(case.application.messages, case.belongs, chances, strict=True)
            for message, belongs, row in rows:
                is_right = belongs[row.argmax()]
                yield Outcome(
                    case.are_requests.all(), message.kind, belongs.any(), is_right, row.max()
                )
