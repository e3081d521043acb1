"""Fine-tuning the whole base model, which then teaches the student."""

import torch
from torch import Tensor

from lag_router._scoring.windows import CONTINUATION, PADDING
from training.batches import Batch
from training.descent import all_logits, descend, mismatch, quickly
from training.network import ANSWERS, DEPTH_STEPS, LEANS, Network, Output

LABEL_SHARE = 0.6  # of a lesson's target, where there is a label; the rest is the teacher's
SETTLED_LAYERS = 4


def tune(network: Network, steps: list[Batch]) -> Network:
    descend(network, steps, lambda batch: mismatch(network(batch.inputs), batch), 1.2e-4)
    return network


def refine(network: Network, steps: list[Batch]) -> tuple[Network, list[Batch]]:
    """A gentler pass, over the upper layers. What it says of each batch is kept as a lesson.

    The teacher costs far more than the student, so it reads a batch once for all of its passes.
    """
    lessons = []

    def loss(batch: Batch) -> Tensor:
        output = network(batch.inputs)
        lessons.append(_lesson(batch, output))
        return mismatch(output, batch)

    for part in network.places, network.segments, network.embedded, network.layers[:SETTLED_LAYERS]:
        part.requires_grad_(False)
    descend(network, steps, loss, 9e-5)
    return network, lessons


@torch.no_grad()
def lessons_from(network: Network, batches: list[Batch]) -> list[Batch]:
    with quickly():
        return [_lesson(batch, network(batch.inputs)) for batch in batches]


def blend(labels: Tensor, taught: Tensor) -> Tensor:
    return torch.where(labels.isnan(), taught, torch.lerp(taught, labels, LABEL_SHARE))


@torch.no_grad()
def _lesson(batch: Batch, output: Output) -> Batch:
    ids, segments, _ = batch.inputs
    picks = blend(batch.picks, output.picks.sigmoid())
    picks[segments[ids != PADDING] <= CONTINUATION] = torch.nan
    wanted = blend(batch.wanted, all_logits(output).sigmoid())
    return Batch(batch.inputs, _meaningful(wanted, batch), picks, output.vectors.bfloat16())


def _meaningful(wanted: Tensor, batch: Batch) -> Tensor:
    """An output that is conditional on another says nothing where that one is false."""
    _, segments, owners = batch.inputs
    has_history = torch.zeros(len(wanted), dtype=torch.bool)
    has_history[owners[(segments > CONTINUATION).any(1)]] = True
    outputs = wanted[:, 1:]  # after scope
    outputs[outputs[:, 0] * outputs[:, 1] < 0.15, 2:DEPTH_STEPS] = torch.nan
    outputs[outputs[:, LEANS] < 0.3, ANSWERS:] = torch.nan
    outputs[~has_history, LEANS:] = torch.nan
    return wanted
