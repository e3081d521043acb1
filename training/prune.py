"""Cuts the teacher down to the student's shape, keeping as much as it can of what it computes."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from lag_router._scoring.windows import PADDING
from training.batches import Batch
from training.descent import quickly
from training.network import HEAD_SIZE, Layer, Network, linear

HEADS, NEURONS = 6, 256


@torch.no_grad()
def prune(teacher: Network, sample: list[Batch]) -> Network:
    student = deepcopy(teacher)
    # Every second layer recovers sooner than the lower six, or the six that are missed least.
    student.layers = student.layers[1::2]
    for layer in student.layers:
        _keep_heads(layer, inputs_of([layer.mix], student, sample)[layer.mix])
        _keep_neurons(layer, inputs_of([layer.narrow], student, sample)[layer.narrow])
    return student


@torch.no_grad()
def inputs_of(
    layers: list[nn.Linear], network: Network, sample: list[Batch]
) -> dict[nn.Linear, Tensor]:
    """What each of these layers is given, with a row for each token."""
    seen: dict[nn.Linear, list[Tensor]] = {layer: [] for layer in layers}

    def record(layer: nn.Linear, given: tuple[Tensor]) -> None:
        seen[layer].append(given[0][batch.inputs.ids != PADDING].float())

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    with quickly():
        for batch in sample:
            network(batch.inputs)
    for hook in hooks:
        hook.remove()
    return {layer: torch.cat(rows) for layer, rows in seen.items()}


def _keep_heads(layer: Layer, attended: Tensor) -> None:
    kept, layer.mix = _from_fewer(layer.mix, attended, HEADS, HEAD_SIZE)
    rows = torch.cat([kept + part * attended.shape[1] for part in range(3)])
    layer.project = linear(layer.project.weight[rows], layer.project.bias[rows])


def _keep_neurons(layer: Layer, activations: Tensor) -> None:
    kept, layer.narrow = _from_fewer(layer.narrow, activations, NEURONS, 1)
    layer.widen = linear(layer.widen.weight[kept], layer.widen.bias[kept])


def _from_fewer(layer: nn.Linear, given: Tensor, count: int, size: int) -> tuple[Tensor, nn.Linear]:
    """Keep `count` groups of `size` inputs, and refit the layer to them by least squares.

    It is forward selection: each group taken is the one that explains most of the output that the
    earlier ones left unexplained.
    """
    covariance = given.T.double().cov()
    covariance += 1e-3 * covariance.diag().mean() * torch.eye(len(covariance))
    with_output = covariance @ layer.weight.double().T
    groups = torch.arange(len(covariance)).view(-1, size)

    left, unexplained, kept = covariance.clone(), with_output.clone(), []
    for _ in range(count):
        blocks = left[groups[:, :, None], groups[:, None, :]]
        gains = (torch.linalg.solve(blocks, unexplained[groups]) * unexplained[groups]).sum((1, 2))
        best = int(gains.argmax())
        shares = torch.linalg.solve(blocks[best], left[groups[best]]).T
        unexplained -= shares @ unexplained[groups[best]]
        left -= shares @ left[groups[best]]
        kept.append(groups[best])
        groups = torch.cat([groups[:best], groups[best + 1 :]])

    inputs = torch.cat(kept)
    weight = torch.linalg.solve(covariance[inputs][:, inputs], with_output[inputs]).T.float()
    mean = given.mean(0)
    return inputs, linear(weight, layer(mean) - weight @ mean[inputs])
