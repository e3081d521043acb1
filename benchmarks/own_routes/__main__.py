"""How many messages reach a route of the application's own, and how many others it takes."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

from benchmarks.figures import options, share
from lag_router import ROUTES, Router
from training import minilm
from training.own_routes.material import Application, read_applications

Chosen = list[str | None]


class _Encoder(DenseEncoder):
    name: str = "minilm"

    def __call__(self, docs: list[Any]) -> list[list[float]]:
        return minilm.embed(docs).tolist()


def ours(embedder: Any, application: Application) -> Chosen:
    router = Router(routes=list(application.routes), embedder=embedder)
    decisions = router.route_batch([message.text for message in application.messages])
    return [None if decision.route in ROUTES else decision.route for decision in decisions]


def semantic_router(threshold: float, aggregation: str, application: Application) -> Chosen:
    routes = [
        Route(name=r.name, utterances=[r.description, *r.examples]) for r in application.routes
    ]
    router = IndexedRouter(
        _Encoder(), routes, aggregation=aggregation, confidence_threshold=threshold
    )
    return [router(message.text).name for message in application.messages]


def judged(
    choose: Callable[[Application], Chosen], applications: Sequence[Application]
) -> tuple[int, str]:
    pairs = [
        (message, chosen)
        for each in applications
        for message, chosen in zip(each.messages, choose(each), strict=True)
    ]
    reached = [chosen == message.own for message, chosen in pairs if message.own]
    taken = [chosen is not None for message, chosen in pairs if not message.own]
    figures = f"reach their route {share(reached)}; others taken {share(taken)}"
    if plain := [chosen == message.own for message, chosen in pairs if message.plain]:
        figures += f"; plainly worded {share(plain)}"
    return sum(message.own != chosen for message, chosen in pairs), figures


def main() -> None:
    data = options(__doc__).parse_args().data
    for path in data / "test/own_routes.jsonl", Path(__file__).with_name("subjects.jsonl"):
        applications = read_applications(path)
        peers = (
            partial(semantic_router, float(threshold), aggregation)
            for threshold in np.arange(0.2, 0.9, 0.05)
            for aggregation in ("mean", "max")
        )
        results = {
            "MiniLM": judged(partial(ours, minilm.embed), applications),
            "no embedder": judged(partial(ours, None), applications),
            # Its settings are the best on these very messages, which flatters it.
            "semantic-router": min(judged(peer, applications) for peer in peers),
        }
        for name, (errors, figures) in results.items():
            print(f"{path.stem}, {name}: {errors} errors; {figures}")


if __name__ == "__main__":
    main()
