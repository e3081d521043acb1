"""Train, quantise and calibrate the model, from one seed."""

import argparse
import logging
import random
from pathlib import Path

import torch

from lag_router._manifest import SHIPPED
from lag_router._scoring.tokens import Tokenizer
from training import data, export, fit, network, package


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/train", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (options.data / "train").is_dir():
        parser.error(f"{options.data} has no train/ folder; docs/model-card.md lists what it holds")
    logging.basicConfig(format="%(asctime)s %(message)s")
    fit.logger.setLevel(logging.INFO)

    torch.manual_seed(options.seed)
    rng = random.Random(options.seed)
    own, validation = data.own_messages()
    public = data.public_messages(options.data / "train", rng)
    definition = network.tokenizer_definition()
    tokenizer = Tokenizer(definition)

    trained = fit.train(own, public, tokenizer, rng)
    fit.calibrate_ambiguity(trained, validation, tokenizer)
    files = {"model.onnx": export.to_onnx(trained), "tokenizer.json": definition.encode()}
    package.write(options.out, files, validation)
    print(f"Wrote {options.out}. If it ships, renew the golden traces: ./scripts/test --renew")


if __name__ == "__main__":
    main()
