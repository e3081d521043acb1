"""The loss and the optimiser, which every stage of training shares."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from training.batches import Batch
from training.network import Output

SMOOTHING = 0.02  # the labels are a model's, and some are wrong
# Scope, four steps of depth, ambiguity, difficulty, and the three on the history.
WEIGHTS = torch.tensor([0.3, 1.2, 1.0, 0.5, 0.5, 1.2, 0.7, 0.7, 0.3, 0.3])
PICK_WEIGHT = 0.4  # of each token
ROWS_A_BATCH = 40  # about. A fixed divisor keeps a long row from counting more than a short one.
# Where the processor has bfloat16, it halves the time. Where it must be emulated, it is slower.
HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

logger = logging.getLogger(__name__)
T = TypeVar("T")


def all_logits(output: Output) -> Tensor:
    """In the order of `targets`."""
    return torch.cat([output.scope.logit(eps=1e-4)[:, None], output.logits], dim=1)


def mismatch(output: Output, batch: Batch) -> Tensor:
    messages = cross_entropy(all_logits(output), batch.wanted, WEIGHTS)
    return (messages + cross_entropy(output.picks, batch.picks, PICK_WEIGHT)) / ROWS_A_BATCH


def cross_entropy(logits: Tensor, wanted: Tensor, weights: Tensor | float) -> Tensor:
    """Summed over the targets that are known."""
    softened = wanted.nan_to_num() * (1 - SMOOTHING) + SMOOTHING / 2
    weights = ~wanted.isnan() * weights
    return binary_cross_entropy_with_logits(logits, softened, weights, reduction="sum")


def quickly() -> torch.autocast:
    return torch.autocast("cpu", enabled=HAS_BFLOAT16)


def descend(
    network: nn.Module, steps: Sequence[T], loss: Callable[[T], Tensor], rate: float
) -> None:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    # What is not a layer of the base model starts from nothing, so it has further to go.
    inherited = set(network.layers.parameters()) if hasattr(network, "layers") else set(weights)
    new = [weight for weight in weights if weight not in inherited]
    groups = [
        {"params": [weight for weight in weights if weight in inherited]},
        {"params": new, "lr": max(rate, 5e-4)},
    ]
    optimizer = torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / (0.04 * len(steps)), 1, 1.4 * (1 - step / len(steps))),
    )
    recent = 0.0
    for step, batch in enumerate(steps, 1):
        optimizer.zero_grad()
        with quickly():
            value = loss(batch)
        value.backward()
        nn.utils.clip_grad_norm_(weights, 3.0, foreach=True)
        optimizer.step()
        schedule.step()
        recent += value.item()
        if step % 100 == 0:
            logger.info("step %d of %d: loss %.3f", step, len(steps), recent / 100)
            recent = 0.0
