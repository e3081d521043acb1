"""The ranker: four small networks over named features, and how rare English terms are."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lag_router._hops.terms import Rarity

FORMAT = 1
SHIPPED = Path(__file__).parent.parent / "data" / "hops.json"

Features = dict[str, float]
Judgement = Literal["alone", "link", "together", "lead"]
"""The chance that:

alone: a passage is needed, going by the question and the searches that found it
link: a link in a needed passage names what another needed passage is about
together: a passage is needed, going also by the links between it and the others
lead: a search would find a needed passage that is still missing
"""


class Network:
    """One hidden layer."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._values_of = itemgetter(*stored["features"])
        self._hidden = np.array(stored["hidden"])  # its last row is the bias, as in `output`
        self._output = np.array(stored["output"])

    def __call__(self, rows: Sequence[Features]) -> list[float]:
        inputs = np.array(list(map(self._values_of, rows)), dtype=float)
        hidden = np.maximum(inputs @ self._hidden[:-1] + self._hidden[-1], 0)
        logits = hidden @ self._output[:-1] + self._output[-1]
        chances: list[float] = (0.5 + np.tanh(logits / 2) / 2).tolist()
        return chances


@dataclass(frozen=True)
class Ranker:
    rarity: Rarity
    networks: Mapping[Judgement, Network]

    def chances(self, judgement: Judgement, rows: Sequence[Features]) -> list[float]:
        return self.networks[judgement](rows) if rows else []


@cache
def load_ranker(path: Path = SHIPPED) -> Ranker:
    stored = json.loads(path.read_text(encoding="utf-8"))
    if stored["format"] != FORMAT:
        raise ValueError(f"{path} has format {stored['format']}, not {FORMAT}. Reinstall it.")
    networks = {name: Network(network) for name, network in stored["networks"].items()}
    return Ranker(Rarity(stored["terms"].split()), networks)
