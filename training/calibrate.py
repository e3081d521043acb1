"""Platt scaling, folded into the head, so that its outputs can be read as probabilities."""

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from training.batches import targets
from training.data import Example
from training.network import AMBIGUITY

# Whether to search, whether more than once, and whether to ask. Deeper steps have too few rows.
ROUTING = (0, 1, AMBIGUITY)


@torch.no_grad()
def calibrate(
    head: nn.Linear, logits: Tensor, validation: list[Example], outputs: tuple[int, ...] = ROUTING
) -> None:
    wanted = torch.tensor([targets(example)[1:] for example in validation])
    weights = torch.tensor([example.weight for example in validation])
    for output in outputs:
        known = ~wanted[:, output].isnan()
        given = logits[known, output, None], wanted[known, output], weights[known]
        platt = LogisticRegression().fit(*given)
        slope, shift = platt.coef_.item(), platt.intercept_.item()
        head.weight[output] *= slope
        head.bias[output] = head.bias[output] * slope + shift
