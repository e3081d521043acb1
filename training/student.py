"""Distillation: the pruned network learns the labels, and the teacher's view of far more text."""

import random

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from lag_router._scoring.tokens import Tokenizer
from training import augment
from training.data import Example
from training.descent import Batch, all_logits, descend, mismatch
from training.network import Network

DISTILLING = augment.Plan(passes=5, public=7000, remixed=5000)
FINISHING = augment.Plan(passes=1, public=4500)
LABEL_SHARE = 0.5  # of a target, where there is a label; the rest is the teacher's
VECTOR_WEIGHT = 4.0


def distil(
    student: Network,
    teacher: Network,
    own: list[Example],
    public: list[Example],
    tokenizer: Tokenizer,
    rng: random.Random,
) -> Network:
    steps = augment.noisy_passes(DISTILLING, own, public, tokenizer, rng)

    def loss(batch: Batch) -> Tensor:
        with torch.no_grad():
            taught = teacher(batch.rows)
        output = student(batch.rows)
        wanted = blend(batch.wanted, all_logits(taught).sigmoid())
        return mismatch(output, wanted) + VECTOR_WEIGHT * mse_loss(output.vectors, taught.vectors)

    # No dropout, since the teacher's targets restrain it enough.
    descend(student.eval(), steps, loss, 4e-4)
    return student


def finish(
    student: Network,
    own: list[Example],
    public: list[Example],
    tokenizer: Tokenizer,
    rng: random.Random,
) -> Network:
    """A short stage on the labels alone, which is also the cheap way to take in new messages."""
    steps = augment.noisy_passes(FINISHING, own, public, tokenizer, rng)
    descend(student.train(), steps, lambda batch: mismatch(student(batch.rows), batch.wanted), 7e-5)
    return student.eval()


def blend(labels: Tensor, taught: Tensor) -> Tensor:
    return torch.where(labels.isnan(), taught, torch.lerp(taught, labels, LABEL_SHARE))
