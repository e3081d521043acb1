"""Fine-tuning the whole encoder: public data for breadth first, then realistic messages."""

import random

from torch import Tensor

from lag_router._scoring.tokens import Tokenizer
from training import augment
from training.data import Example
from training.descent import Batch, descend, mismatch
from training.network import Network
from training.prune import LAYERS

SPECIALISING = augment.Plan(passes=3, public=4500)


def broaden(public: list[Example], tokenizer: Tokenizer, rng: random.Random) -> Network:
    examples = public + augment.joined(public, 600, rng)
    return _tune(Network(), augment.noisy_batches(examples, tokenizer, rng), rng)


def specialise(
    network: Network,
    own: list[Example],
    public: list[Example],
    tokenizer: Tokenizer,
    rng: random.Random,
) -> Network:
    return _tune(network, augment.noisy_passes(SPECIALISING, own, public, tokenizer, rng), rng)


def _tune(network: Network, steps: list[Batch], rng: random.Random) -> Network:
    """Some steps stop early, so that the layers which the student keeps can do the job alone."""

    def loss(batch: Batch) -> Tensor:
        return mismatch(network(batch.rows, LAYERS if rng.random() < 0.25 else None), batch.wanted)

    descend(network.train(), steps, loss, 1.5e-4)
    return network.eval()
