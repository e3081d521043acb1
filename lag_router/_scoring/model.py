"""The ONNX encoder: one pass gives all three signals."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from lag_router._config.sections import logistic
from lag_router._manifest import Manifest
from lag_router._scoring.tokens import Tokenizer
from lag_router._types import Signals

# Bounds the memory of one run, however large the batch.
_TOKENS_PER_RUN = 512


class Prediction(NamedTuple):
    signals: Signals
    foreign: float  # the probability that the message is not in English
    truncated: bool


class Reading(NamedTuple):
    """What the network makes of one message."""

    scope: float
    # Four of P(n > k | n > k - 1) for n look-ups, then "unclear", then "not English".
    logits: Sequence[float]
    features: Any  # the vector that the logits are a linear function of
    truncated: bool

    def prediction(self) -> Prediction:
        *steps, ambiguity, foreign = map(logistic, self.logits)
        depth = sum(accumulate(steps, mul))  # the expected look-ups are Σ P(n > k)
        return Prediction(Signals(self.scope, depth, ambiguity), foreign, self.truncated)


class Model:
    def __init__(self, folder: Path) -> None:
        # ONNX Runtime's official builds report usage over the network unless this is set first.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        manifest = Manifest.read(folder)
        self.digest = manifest.sha256.get("model.onnx", "")
        self.tokenizer = Tokenizer(manifest.verified(folder / "tokenizer.json").decode())
        options = onnxruntime.SessionOptions()
        # A message is too small to share out, and a thread pool doesn't survive a fork.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            manifest.verified(folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        return [reading.prediction() for reading in self.read(texts)]

    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Only texts of equal length share a run, so no padding can change a score."""
        tokens = [self.tokenizer.encode(text) for text in texts]
        by_length = defaultdict(list)
        for position, (ids, _) in enumerate(tokens):
            by_length[len(ids)].append(position)

        readings = {}
        for length, positions in by_length.items():
            size = _TOKENS_PER_RUN // length
            for start in range(0, len(positions), size):
                run = positions[start : start + size]
                rows, features = self._session.run(None, {"ids": [tokens[at].ids for at in run]})
                if not math.isfinite(rows.sum()):
                    raise ArithmeticError("The model's output is not finite.")
                for at, (scope, *logits), vector in zip(run, rows.tolist(), features, strict=True):
                    readings[at] = Reading(scope, logits, vector, tokens[at].truncated)
        return [readings[position] for position in range(len(texts))]
