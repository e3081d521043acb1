"""The fast preset: a small MLP over one English message's n-grams, taught by the encoder."""

import random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lag_router._scoring.model import Model
from lag_router._scoring.ngrams import BUCKETS, NGrams
from lag_router._types import Exchange
from training import data, trimmings
from training.augment import Augmenter
from training.batches import targets
from training.curriculum import Curriculum
from training.data import Example
from training.descent import WEIGHTS, cross_entropy, descend
from training.network import AMBIGUITY
from training.teacher import blend

WIDTH, HIDDEN = 32, 96
OUTPUTS = AMBIGUITY + 2  # depth and ambiguity, as in the encoder, and then "not English"
PASSES, ROWS_A_BATCH = 8, 128
FOREIGN, REMIXED = 2000, 12_000  # in each pass
KEPT = 0.8  # the share of a message's n-grams that a step sees


class Output(NamedTuple):
    scope: Tensor  # as a logit
    logits: Tensor


class FastNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(BUCKETS, WIDTH)
        # Near zero, so that an n-gram which training never saw says nothing.
        nn.init.normal_(self.table.weight, std=0.01)
        self.hidden = nn.Linear(2 * WIDTH, HIDDEN)
        self.scope = nn.Linear(HIDDEN, 1)
        self.head = nn.Linear(HIDDEN, OUTPUTS)

    @torch.autocast("cpu", enabled=False)  # too small to gain from it
    def forward(self, rows: list[list[int]]) -> Output:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        vectors, padding = self.table(ids), (ids == 0)[..., None]
        mean = vectors.masked_fill(padding, 0).sum(1) / (~padding).sum(1)
        peak = vectors.masked_fill(padding, -torch.inf).amax(1)
        features = self.hidden(torch.cat([mean, peak], dim=1)).relu()
        return Output(self.scope(features), self.head(features))


def train(curriculum: Curriculum, encoder: Model, rng: random.Random) -> FastNetwork:
    def encode(example: Example) -> list[int]:
        ids = NGrams().encode(trimmings.trimmed(example.text, example.language, rng)).ids
        return [id_ for id_ in ids if rng.random() < KEPT] or ids

    english = [e for e in curriculum.own + curriculum.people if e.language == "en"]
    foreign = [e for e in curriculum.in_any_language if e.language != "en"]
    augmenter, wanted, steps = Augmenter(english, rng), {}, []
    for _ in range(PASSES):
        drawn = data.draw(curriculum.public, 0.5, rng) + rng.sample(foreign, FOREIGN)
        drawn += english + augmenter.made() + augmenter.remixed(REMIXED)
        alone = [example for example in drawn if not example.history]
        wanted |= _taught([example for example in alone if example not in wanted], encoder)
        rows = sorted(((encode(e), wanted[e]) for e in alone), key=lambda row: len(row[0]))
        groups = [rows[at : at + ROWS_A_BATCH] for at in range(0, len(rows), ROWS_A_BATCH)]
        steps += rng.sample(groups, len(groups))

    network = FastNetwork()

    def loss(group: list[tuple[list[int], list[float]]]) -> Tensor:
        ids, labels = zip(*group, strict=True)
        logits = torch.cat(network(list(ids)), dim=1)
        return cross_entropy(logits, torch.tensor(labels), WEIGHTS[: 1 + OUTPUTS]) / len(group)

    descend(network, steps, loss, 5e-3)
    return network


def _taught(examples: list[Example], encoder: Model) -> dict[Example, list[float]]:
    """A message in another language teaches only that it is one."""
    readings = encoder.read([Exchange(example.text) for example in examples])
    scope = torch.tensor([[reading.scope] for reading in readings])
    taught = torch.cat([scope, torch.tensor([r.logits for r in readings]).sigmoid()], dim=1)
    labels = torch.tensor([targets(example)[:OUTPUTS] for example in examples])
    return {
        example: [*row, 0.0] if example.language == "en" else [*[torch.nan] * OUTPUTS, 1.0]
        for example, row in zip(examples, blend(labels, taught).tolist(), strict=True)
    }
