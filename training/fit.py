"""Fine-tuning: public data for breadth first, then realistic messages."""

import logging
import random

import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits

from lag_router._scoring.tokens import Tokenizer
from training import augment
from training.data import Example
from training.network import AMBIGUITY, Network, targets

BATCH = 32
PASSES = 5
REPLAYED = 4000  # public rows mixed into each pass, so that the first stage isn't forgotten
SMOOTHING = 0.02  # the labels are a model's, and some are wrong

Batch = list[tuple[list[int], list[float]]]
logger = logging.getLogger(__name__)


def train(
    own: list[Example], public: list[Example], tokenizer: Tokenizer, rng: random.Random
) -> Network:
    network = Network()
    broad = public + augment.joined(public, 600, rng)
    _descend(network, _batches(broad, tokenizer, rng), 1.5e-4)

    batches = []
    for _ in range(PASSES):
        made = augment.joined(own, 150, rng) + augment.beside_logs(own, 150, rng)
        batches += _batches(own + made + rng.sample(public, REPLAYED), tokenizer, rng)
    _descend(network, batches, 1.5e-4)
    return network.eval()


@torch.no_grad()
def calibrate_ambiguity(network: Network, validation: list[Example], tokenizer: Tokenizer) -> None:
    """Platt scaling, folded into the head, so that ambiguity can be read as a probability."""
    labelled = [example for example in validation if example.ambiguous is not None]
    logits = [[network([tokenizer.encode(row.text).ids])[0, AMBIGUITY].item()] for row in labelled]
    platt = LogisticRegression().fit(logits, [example.ambiguous for example in labelled])
    slope, shift = platt.coef_.item(), platt.intercept_.item()
    network.head.weight[AMBIGUITY] *= slope
    network.head.bias[AMBIGUITY] = network.head.bias[AMBIGUITY] * slope + shift


def _batches(examples: list[Example], tokenizer: Tokenizer, rng: random.Random) -> list[Batch]:
    """Batch messages of about one length, since padding costs as much as text."""
    rows = [
        (augment.hide_rare(tokenizer.encode(augment.vary(row, rng).text).ids, rng), targets(row))
        for row in examples
    ]
    rows.sort(key=lambda row: len(row[0]) + rng.uniform(0, 4))
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    rng.shuffle(batches)
    return batches


def _descend(network: Network, batches: list[Batch], rate: float) -> None:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=rate, fused=True)
    steps = len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.06 * steps), 1 - step / steps)
    )
    network.train()
    for step, batch in enumerate(batches):
        wanted = torch.tensor([row for _, row in batch])
        known = ~wanted.isnan()
        logits = network([ids for ids, _ in batch])
        softened = wanted[known] * (1 - SMOOTHING) + SMOOTHING / 2
        loss = binary_cross_entropy_with_logits(logits[known], softened, reduction="sum") / BATCH
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            logger.info("step %d of %d: loss %.3f", step, steps, loss.item())
