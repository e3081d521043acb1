"""Train, quantise and calibrate both models, from one seed."""

import argparse
import logging
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from lag_router._manifest import SHIPPED
from lag_router._scoring.model import Model
from lag_router._scoring.ngrams import NGrams
from lag_router._scoring.tokens import Tokenizer
from training import augment, data, descent, export, fast, network, package, student, teacher
from training.calibrate import calibrate
from training.prune import prune


def main() -> None:
    options = _options()
    logging.basicConfig(format="%(asctime)s %(message)s")
    descent.logger.setLevel(logging.INFO)

    def stage(name: str, make: Callable[[random.Random], Any]) -> Any:
        """Each has its own random numbers, so a run that resumes equals one that didn't stop."""
        path = options.keep and options.keep / f"{name}.pt"
        if path and path.exists():
            return torch.load(path, weights_only=False)
        descent.logger.info("Training the %s network", name)
        torch.manual_seed(options.seed)
        made = make(random.Random(options.seed))
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(made, path)
        return made

    rng = random.Random(options.seed)
    own, validation = data.own_messages()
    public, more_public = (data.public_messages(options.data / "train", rng, n) for n in (1, 3))
    definition = network.tokenizer_definition()
    tokenizer = Tokenizer(definition)
    sample = augment.noisy_batches(rng.sample(own, 1200) + rng.sample(public, 300), tokenizer, rng)

    broad = stage("broad", lambda rng: teacher.broaden(public, tokenizer, rng))
    large = stage("teacher", lambda rng: teacher.specialise(broad, own, public, tokenizer, rng))
    distilled = stage(
        "student",
        lambda rng: student.distil(prune(large, sample), large, own, more_public, tokenizer, rng),
    )
    small = stage("finished", lambda rng: student.finish(distilled, own, public, tokenizer, rng))
    calibrate(small, validation, lambda text: tokenizer.encode(text).ids)
    graph = export.encoder_to_onnx(small, sample)
    files = {"model.onnx": graph, "tokenizer.json": definition.encode()}
    package.write(options.out, files, validation)

    tiny = stage("fast", lambda rng: fast.train(own, more_public, Model(options.out), rng))
    calibrate(tiny, validation, lambda text: NGrams().encode(text).ids)
    package.write(options.out / "fast", {"model.onnx": export.fast_to_onnx(tiny)}, validation)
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
