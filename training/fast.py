"""The fast preset: a small MLP over hashed n-grams, taught by the shipped encoder."""

import random

import torch
from torch import Tensor, nn

from lag_router._scoring.model import Model
from lag_router._scoring.ngrams import BUCKETS, NGrams
from training import augment
from training.data import Example
from training.descent import Batch, batches, descend, mismatch
from training.network import OUTPUTS, Output, targets
from training.student import blend

WIDTH, HIDDEN = 32, 96
PLAN = augment.Plan(passes=8, public=8000, remixed=12000)
KEPT = 0.8  # the share of a message's n-grams that a step sees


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
        return Output(self.scope(features).sigmoid()[:, 0], self.head(features), features)


def train(
    own: list[Example], public: list[Example], encoder: Model, rng: random.Random
) -> FastNetwork:
    def encode(text: str) -> list[int]:
        ids = NGrams().encode(text).ids
        return [id_ for id_ in ids if rng.random() < KEPT] or ids

    wanted: dict[Example, list[float]] = {}
    steps = []
    for examples in augment.passes(PLAN, own, public, rng):
        wanted |= _taught([example for example in examples if example not in wanted], encoder)
        rows = [(encode(augment.vary(row, rng).text), wanted[row]) for row in examples]
        steps += batches(rows, rng, size=128)

    network = FastNetwork()

    def loss(batch: Batch) -> Tensor:
        return mismatch(network(batch.rows), batch.wanted)

    descend(network, steps, loss, 5e-3)
    return network


def _taught(examples: list[Example], encoder: Model) -> dict[Example, list[float]]:
    readings = encoder.read([example.text for example in examples])
    scope = torch.tensor([[reading.scope] for reading in readings])
    taught = torch.cat([scope, torch.tensor([r.logits for r in readings]).sigmoid()], dim=1)
    labels = torch.tensor([targets(example) for example in examples])
    return dict(zip(examples, blend(labels, taught).tolist(), strict=True))
