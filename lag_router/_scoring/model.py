"""An ONNX model: one pass gives all three signals."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from lag_router._config.sections import logistic
from lag_router._forks import no_fork
from lag_router._manifest import Manifest
from lag_router._scoring.ngrams import NGrams
from lag_router._scoring.tokens import Tokenizer, Tokens
from lag_router._types import Exchange, Signals

# Bounds the memory of one run, however large the batch.
_TOKENS_PER_RUN = 512
_MAX_THREADS = 4  # past this, the Python around the model is the limit
_MESSAGES_PER_THREAD = 16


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
        self.tokenizer = (
            Tokenizer(manifest.verified(folder / "tokenizer.json").decode())
            if "tokenizer.json" in manifest.sha256
            else NGrams()
        )
        options = onnxruntime.SessionOptions()
        # A message is too small to share out, and a thread pool doesn't survive a fork.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            manifest.verified(folder / "model.onnx"),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # the fused operator is the slower one
        )

    def predict(self, exchanges: Sequence[Exchange]) -> list[Prediction]:
        """This model reads the message alone, and none of the turns before it."""
        return [reading.prediction() for reading in self.read([each.text for each in exchanges])]

    def read(self, texts: Sequence[str]) -> list[Reading]:
        tokens = [self.tokenizer.encode(text) for text in texts]
        if len(tokens) == 1:
            return self._run(tokens)
        runs = _runs(tokens)
        batches = ([tokens[position] for position in run] for run in runs)
        threads = min(len(tokens) // _MESSAGES_PER_THREAD, _cores(), _MAX_THREADS)
        if threads < 2:
            results = list(map(self._run, batches))
        else:
            with ThreadPoolExecutor(threads) as pool:
                results = list(pool.map(self._run, batches))
        readings = dict(zip(chain(*runs), chain(*results), strict=True))
        return [readings[position] for position in range(len(texts))]

    def _run(self, batch: list[Tokens]) -> list[Reading]:
        with no_fork:  # ONNX Runtime has locks of its own
            scores, features = self._session.run(None, {"ids": [tokens.ids for tokens in batch]})
        rows = scores.tolist()
        if not math.isfinite(sum(map(sum, rows))):
            raise ArithmeticError("The model's output is not finite.")
        return [
            Reading(scope, logits, vector, tokens.truncated)
            for (scope, *logits), vector, tokens in zip(rows, features, batch, strict=True)
        ]


def _runs(tokens: list[Tokens]) -> list[list[int]]:
    """Only messages of equal length share a run, so no padding can change a score."""
    by_length = defaultdict(list)
    for position, (ids, _) in enumerate(tokens):
        by_length[len(ids)].append(position)
    runs = []
    for length, positions in by_length.items():
        size = max(_TOKENS_PER_RUN // length, 1)
        runs += [positions[start : start + size] for start in range(0, len(positions), size)]
    return runs


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
