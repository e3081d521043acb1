"""Platt scaling, folded into the head, so that its outputs can be read as probabilities."""

from collections.abc import Callable

import torch
from sklearn.linear_model import LogisticRegression

from training.data import Example
from training.fast import FastNetwork
from training.network import AMBIGUITY, Network, targets

# Whether to search, whether more than once, and whether to ask. Deeper steps have too few rows.
CALIBRATED = (0, 1, AMBIGUITY)


@torch.no_grad()
def calibrate(
    network: Network | FastNetwork, validation: list[Example], encode: Callable[[str], list[int]]
) -> None:
    logits = torch.cat([network([encode(example.text)]).logits for example in validation])
    wanted = torch.tensor([targets(example)[1:] for example in validation])
    for output in CALIBRATED:
        known = ~wanted[:, output].isnan()
        platt = LogisticRegression().fit(logits[known, output, None], wanted[known, output])
        slope, shift = platt.coef_.item(), platt.intercept_.item()
        network.head.weight[output] *= slope
        network.head.bias[output] = network.head.bias[output] * slope + shift
