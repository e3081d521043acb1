"""Distillation: the pruned network learns the labels, and the teacher's view of more text."""

import random
from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import mse_loss

from training.batches import Batch
from training.curriculum import Curriculum
from training.descent import descend, mismatch
from training.network import Network

VECTOR_WEIGHT = 8.0


class Plan(NamedTuple):
    lessons: int  # passes over the teacher's
    fresh: int  # passes over new variations, with their labels alone
    rate: float


DISTILLING = Plan(lessons=4, fresh=1, rate=6e-4)
PRACTISING = Plan(lessons=1, fresh=2, rate=2.5e-4)
FINISHING = Plan(lessons=0, fresh=1, rate=1.5e-4)  # which is also how to take in new messages
PLANS = {
    "student": DISTILLING,
    "practised": PRACTISING,
    "polished": FINISHING,
    "finished": FINISHING,
}


def teach(
    student: Network, plan: Plan, lessons: list[Batch], curriculum: Curriculum, rng: random.Random
) -> Network:
    steps = lessons * plan.lessons
    for _ in range(plan.fresh):
        steps += curriculum.a_pass(rng)
    rng.shuffle(steps)

    def loss(batch: Batch) -> Tensor:
        output = student(batch.inputs)
        if batch.vectors is None:
            return mismatch(output, batch)
        drift = mse_loss(output.vectors, batch.vectors.float())
        return mismatch(output, batch) + VECTOR_WEIGHT * drift

    for name, weight in student.named_parameters():
        weight.requires_grad_(not name.startswith("words"))
    descend(student, steps, loss, plan.rate)
    return student
