"""Distillation: the pruned network learns the labels, and the teacher's view of more text."""

import random

from torch import Tensor
from torch.nn.functional import mse_loss

from training.batches import Batch
from training.curriculum import Curriculum
from training.descent import descend, mismatch
from training.network import Network

PASSES = 4
VECTOR_WEIGHT = 4.0


def distil(student: Network, lessons: list[Batch], rng: random.Random) -> Network:
    steps = [lesson for _ in range(PASSES) for lesson in rng.sample(lessons, len(lessons))]
    return _learn(student, steps, 5e-4)


def finish(
    student: Network, lessons: list[Batch], curriculum: Curriculum, rng: random.Random
) -> Network:
    """Fresh variations with their labels alone, which is also how to take in new messages."""
    steps = curriculum.a_pass(rng, public=0.4) + rng.sample(lessons, len(lessons) // 4)
    return _learn(student, rng.sample(steps, len(steps)), 1.5e-4)


def _learn(student: Network, steps: list[Batch], rate: float) -> Network:
    def loss(batch: Batch) -> Tensor:
        output = student(batch.inputs)
        if batch.vectors is None:
            return mismatch(output, batch)
        drift = mse_loss(output.vectors, batch.vectors.float())
        return mismatch(output, batch) + VECTOR_WEIGHT * drift

    for name, weight in student.named_parameters():
        weight.requires_grad_(not name.startswith("words"))
    descend(student, steps, loss, rate)
    return student
