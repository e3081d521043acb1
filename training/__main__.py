"""Train, quantise and calibrate both models, from one seed."""

import argparse
import logging
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lag_router._manifest import SHIPPED
from lag_router._scoring.loading import load_model
from training import data, descent, fast, languages, package, student, teacher, vocabulary
from training.curriculum import Curriculum
from training.network import Network
from training.prune import prune

UNLABELLED = 10_400


def main() -> None:
    options = _options()
    logging.basicConfig(format="%(asctime)s %(message)s")
    descent.logger.setLevel(logging.INFO)

    def stage(name: str, make: Callable[[random.Random], Any]) -> Any:
        """Each has its own random numbers, so a run that resumes equals one that didn't stop."""
        path = options.keep and options.keep / f"{name}.pt"
        if path and path.exists():
            return torch.load(path, weights_only=False)
        descent.logger.info("Making the %s", name)
        torch.manual_seed(options.seed)
        made = make(random.Random(f"{options.seed} {name}"))
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(made, path)
        return made

    texts = [e.text for e in data.own_messages().training if e.language in data.LANGUAGES]
    tokens = stage("vocabulary", lambda _: vocabulary.build(texts))
    curriculum = Curriculum(options.data / "train", tokens.definition)
    sample = curriculum.sample(500, random.Random(options.seed))

    def refined(rng: random.Random) -> Any:
        network, lessons = teacher.refine(tuned, curriculum.a_pass(rng))
        unlabelled = curriculum.unlabelled(UNLABELLED, rng)
        return network, lessons + teacher.lessons_from(network, unlabelled)

    base = Network(tokens.base_ids)
    tuned = stage("teacher", lambda rng: teacher.tune(base, curriculum.a_pass(rng)))
    large, lessons = stage("lessons", refined)
    small = stage("pruned", lambda _: prune(large, sample))
    for name, plan in student.PLANS.items():
        small = stage(name, partial(student.teach, small, plan, lessons, curriculum))
    namer = stage("languages", lambda rng: languages.train(curriculum, len(tokens.base_ids), rng))
    package.write_encoder(options.out, small, namer, curriculum, sample)

    tiny = stage("fast", lambda rng: fast.train(curriculum, load_model(options.out), rng))
    package.write_fast(options.out / "fast", tiny, curriculum)
    print(f"Wrote {options.out}. If it ships, renew the golden traces: ./scripts/test --renew")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/train", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--keep", type=Path, help="save each stage here, and reuse any that is")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (options.data / "train").is_dir():
        parser.error(f"{options.data} has no train/ folder; docs/model-card.md lists what it holds")
    return options


if __name__ == "__main__":
    main()
