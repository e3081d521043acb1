"""Errors in the choice of source, before and after `fit` on 200 shadow rows.

The sources are CLINC150's domains, and groups of BANKING77's intents. Each has its name for a
description, and five examples. The old router knows the right source, but slips once in ten.
"""

import random
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.figures import options, read_rows, share
from lag_router import Config, Router, Source
from lag_router.tuning import fit
from training import minilm

SHADOWED, ASKED, EXAMPLES, SLIPS = 200, 300, 5, 0.1
_BANKING = ("top_up", "transfer", "exchange", "card", "cash", "identity")


def questions(data: Path) -> dict[str, list[tuple[str, str]]]:
    """For each application, its questions with their sources."""
    clinc, banking = (read_rows(data / f"train/{name}.jsonl") for name in ("clinc150", "banking77"))
    domains = [(row["text"], row["kind"].partition("/")[0]) for row in clinc]
    groups = [(row["text"], [n for n in _BANKING if n in row["kind"].lower()]) for row in banking]
    return {
        "CLINC150": [each for each in domains if each[1] not in ("oos", "meta", "small_talk")],
        "BANKING77": [(text, names[0]) for text, names in groups if names],
    }


def measure(labelled: list[tuple[str, str]], embedder: Any, seed: int) -> dict[str, list[bool]]:
    rng, examples = random.Random(seed), defaultdict(list)
    labelled = rng.sample(labelled, len(labelled))
    shadowed, asked = dict(labelled[:SHADOWED]), dict(labelled[SHADOWED:][:ASKED])
    for text, name in labelled[SHADOWED + ASKED :]:
        examples[name].append(text)
    sources = [Source(n, n.replace("_", " "), texts[:EXAMPLES]) for n, texts in examples.items()]
    parts = {"sources": sources, "embedder": embedder}

    def old_router(message: str, history: object) -> str:
        return rng.choice(sources).name if rng.random() < SLIPS else shadowed[message]

    def errors(config: Config) -> list[bool]:
        decisions = Router(config, **parts).route_batch(list(asked), force="retrieve")
        return [d.source != right for d, right in zip(decisions, asked.values(), strict=True)]

    with tempfile.TemporaryDirectory() as folder:
        file, fitted = Path(folder, "shadow.jsonl"), Path(folder, "fitted")
        shadow = Config(rollout={"state": "shadow", "file": file})
        Router(shadow, old_router=old_router, **parts).route_batch(list(shadowed))
        fit(file, fitted, router=Router(**parts))
        return {"before": errors(Config()), "after": errors(Config.load(fitted))}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=1, help="0 drew the rows for tuning")
    given = parser.parse_args()
    for application, labelled in questions(given.data).items():
        for name, embedder in {"MiniLM": minilm.embed, "no embedder": None}.items():
            for when, errors in measure(labelled, embedder, given.seed).items():
                print(f"{application}, {name}, errors {when}: {share(errors)}")


if __name__ == "__main__":
    main()
