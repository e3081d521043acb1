"""Batches, the loss and the optimiser, which every stage of training shares."""

import logging
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import binary_cross_entropy_with_logits

from training.network import Output

SMOOTHING = 0.02  # the labels are a model's, and some are wrong
SCOPE_WEIGHT = 0.3
# Where the processor has bfloat16, it halves the time. Where it must be emulated, it is slower.
HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

logger = logging.getLogger(__name__)


class Batch(NamedTuple):
    rows: list[list[int]]
    wanted: Tensor


def batches(
    rows: list[tuple[list[int], list[float]]], rng: random.Random, size: int = 32
) -> list[Batch]:
    """Batch ids and their targets by length, since padding costs as much as text."""
    rows.sort(key=lambda row: len(row[0]) + rng.uniform(0, 3))
    groups = [rows[start : start + size] for start in range(0, len(rows), size)]
    rng.shuffle(groups)
    return [Batch([ids for ids, _ in g], torch.tensor([want for _, want in g])) for g in groups]


def all_logits(output: Output) -> Tensor:
    """In the order of `targets`."""
    return torch.cat([output.scope.logit(eps=1e-4)[:, None], output.logits], dim=1)


def mismatch(output: Output, wanted: Tensor) -> Tensor:
    """Cross-entropy over the targets that are known."""
    softened = wanted.nan_to_num() * (1 - SMOOTHING) + SMOOTHING / 2
    weights = (~wanted.isnan()).float()
    weights[:, 0] *= SCOPE_WEIGHT
    loss = binary_cross_entropy_with_logits(all_logits(output), softened, weights, reduction="sum")
    return loss / len(wanted)


def descend(
    network: nn.Module, steps: list[Batch], loss: Callable[[Batch], Tensor], rate: float
) -> None:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.05 * len(steps)), 1 - step / len(steps))
    )
    for step, batch in enumerate(steps):
        optimizer.zero_grad()
        # On rows as short as ours, plain attention beats the fused kernel.
        with torch.autocast("cpu", enabled=HAS_BFLOAT16), sdpa_kernel(SDPBackend.MATH):
            value = loss(batch)
        value.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        if step % 200 == 0:
            logger.info("step %d of %d: loss %.3f", step, len(steps), value.item())
