"""What many sources add to a decision, beyond the embedding call itself."""

import argparse

import numpy as np

from benchmarks.figures import timed
from lag_router import Router, Source

MESSAGE = "How often should the brew boiler be descaled?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2000)
    arguments = parser.parse_args()
    sources = [
        Source(f"manual_{n}", f"The manual of boiler {n}", [f"What is part {k}?" for k in range(5)])
        for n in range(arguments.sources)
    ]

    def instant(width: int) -> Router:
        """Its embedder hands out vectors that are made already."""
        generator = np.random.default_rng(0)
        ready = generator.normal(size=(1, width)).tolist()
        return Router(
            sources=sources,
            embedder=lambda t: ready if t == [MESSAGE] else generator.normal(size=(len(t), width)),
        )

    routers = {
        "no sources": Router(),
        "384 dimensions": instant(384),
        "1,536 dimensions": instant(1536),
        "BM25": Router(sources=sources),
    }
    calls = [router.load().route for router in routers.values()]
    # Interleaved, so that a drift in the machine's speed falls on all alike.
    rounds = [[timed(call, MESSAGE) for call in calls] for _ in range(arguments.rounds)]
    bare, *others = np.median(rounds, axis=0)
    print(f"A decision takes {bare:.2f} ms. {arguments.sources:,} sources add, at the median:")
    for name, ms in zip(list(routers)[1:], others, strict=True):
        print(f"  {name}: {ms - bare:.2f} ms")


if __name__ == "__main__":
    main()
