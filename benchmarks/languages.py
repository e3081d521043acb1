"""Routing outside English, beside semantic-router with a multilingual encoder."""

from itertools import groupby
from operator import itemgetter

import numpy as np
import torch

from benchmarks import peers
from benchmarks.accuracy import SEARCHES, routed_by, sent, stated_f1
from benchmarks.figures import options
from benchmarks.rivals import race
from lag_router import Router
from training.data import own_messages

ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    folder, router = options(__doc__).parse_args().data / "test", Router().load()
    rows = routed_by(router, folder / "languages.jsonl")
    print("languages, look-ups sent to direct", sent(rows, SEARCHES, ("direct",)))
    for language, group in groupby(sorted(rows, key=itemgetter("lang")), itemgetter("lang")):
        rights = [row["chosen"] == row["route"] for row in group]
        print(f"  {language}: {sum(rights)} of {len(rights)} right")
    for name in ("mintaka_languages", "mintaka"):
        print(f"{name}, macro-F1", stated_f1(routed_by(router, folder / f"{name}.jsonl")))

    training, validation = (
        [row for row in part if row.route and row.language != "en" and not row.history]
        for part in own_messages()
    )
    routers = {
        "lag-router": lambda message: router.route(message).route,
        "semantic-router": peers.semantic_router(training, validation[::3], ENCODER),
    }
    torch.set_num_threads(1)
    for name, (routed, times) in race(routers, rows, rounds=3).items():
        print(f"{name:<18}{np.median(times):7.2f} ms, macro-F1 {stated_f1(routed)}")


if __name__ == "__main__":
    main()
