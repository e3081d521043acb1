"""What every ONNX model here has in common: its session, its batches, and what it says."""

import math
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from lag_router._config.sections import logistic
from lag_router._forks import no_fork
from lag_router._manifest import Manifest
from lag_router._types import Exchange, Odds, Relation, Signals

# Bounds the memory of one run, however large the batch.
_TOKENS_PER_RUN = 512
_MAX_THREADS = 4  # past this, the Python around the model is the limit
_ROWS_PER_THREAD = 16


class Insight(NamedTuple):
    """What a model sees besides the signals."""

    language: str | None = None  # None is one that it doesn't know
    truncated: bool = False
    difficulty: float | None = None
    relation: Relation | None = None
    borrowed: tuple[str, ...] = ()  # the words of the history that belong in the query


class Prediction(NamedTuple):
    signals: Signals
    odds: Odds
    insight: Insight


class Reading(NamedTuple):
    """What the network makes of one message."""

    scope: float
    logits: Sequence[float]  # four of P(n > k | n > k - 1) for n look-ups, then "unclear"
    features: Any  # the vector that the logits are a linear function of
    insight: Insight

    def prediction(self) -> Prediction:
        *steps, unclear = map(logistic, self.logits)
        depth = sum(accumulate(steps, mul))  # the expected look-ups are Σ P(n > k)
        odds = Odds(unclear, searches=steps[0], searches_again=steps[1])
        return Prediction(Signals(self.scope, depth, unclear), odds, self.insight)


class Model(ABC):
    @abstractmethod
    def read(self, exchanges: Sequence[Exchange]) -> list[Reading]: ...

    @abstractmethod
    def pieces(self, text: str) -> tuple[str, ...]:
        """The tokens that it reads, for a trace."""

    def predict(self, exchanges: Sequence[Exchange]) -> list[Prediction]:
        return [reading.prediction() for reading in self.read(exchanges)]


Row = Mapping[str, list[int]]  # the graph's inputs, for one run of tokens
Outputs = tuple[Any, ...]  # its outputs for that row: the scores as a list, and then arrays


class Session:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        # ONNX Runtime's official builds report usage over the network unless this is set first.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # A message is too small to share out, and a thread pool doesn't survive a fork.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            manifest.verified(folder / "model.onnx"),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # the fused operator is the slower one
        )

    def run(self, rows: list[Row]) -> list[Outputs]:
        if len(rows) == 1:
            return self._run(rows)
        runs = _runs(rows)
        batches = ([rows[position] for position in run] for run in runs)
        threads = min(len(rows) // _ROWS_PER_THREAD, _cores(), _MAX_THREADS)
        if threads < 2:
            results = list(map(self._run, batches))
        else:
            with ThreadPoolExecutor(threads) as pool:
                results = list(pool.map(self._run, batches))
        outputs = dict(zip(chain(*runs), chain(*results), strict=True))
        return [outputs[position] for position in range(len(rows))]

    def _run(self, batch: list[Row]) -> list[Outputs]:
        inputs = {name: [row[name] for row in batch] for name in batch[0]}
        with no_fork:  # ONNX Runtime has locks of its own
            scores, *others = self._session.run(None, inputs)
        scores = scores.tolist()
        if not math.isfinite(sum(map(sum, scores))):
            raise ArithmeticError("The model's output is not finite.")
        return list(zip(scores, *others, strict=True))


def _runs(rows: list[Row]) -> list[list[int]]:
    """Only rows of equal length share a run, so no padding can change a score."""
    by_length = defaultdict(list)
    for position, row in enumerate(rows):
        by_length[len(row["ids"])].append(position)
    runs = []
    for length, positions in by_length.items():
        size = max(_TOKENS_PER_RUN // length, 1)
        runs += [positions[start : start + size] for start in range(0, len(positions), size)]
    return runs


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
