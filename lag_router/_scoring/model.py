"""The ONNX encoder: one pass gives all three signals."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lag_router._manifest import Manifest
from lag_router._scoring.tokens import Tokenizer
from lag_router._types import Signals

# Bounds the memory of one run, however large the batch.
_TOKENS_PER_RUN = 512


class Prediction(NamedTuple):
    signals: Signals
    foreign: float  # the probability that the message is not in English
    truncated: bool


class Model:
    def __init__(self, folder: Path) -> None:
        # ONNX Runtime's official builds report usage over the network unless this is set first.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        manifest = Manifest.read(folder)
        self.tokenizer = Tokenizer(manifest.verified(folder / "tokenizer.json").decode())
        options = onnxruntime.SessionOptions()
        # A message is too small to share out, and a thread pool doesn't survive a fork.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            manifest.verified(folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        """Only texts of equal length share a run, so no padding can change a score."""
        tokens = [self.tokenizer.encode(text) for text in texts]
        by_length = defaultdict(list)
        for position, (ids, _) in enumerate(tokens):
            by_length[len(ids)].append(position)

        predictions = {}
        for length, positions in by_length.items():
            size = _TOKENS_PER_RUN // length
            for start in range(0, len(positions), size):
                run = positions[start : start + size]
                (rows,) = self._session.run(None, {"ids": [tokens[at].ids for at in run]})
                if not math.isfinite(rows.sum()):
                    raise ArithmeticError("The model's output is not finite.")
                for at, (*signals, foreign) in zip(run, rows.tolist(), strict=True):
                    predictions[at] = Prediction(Signals(*signals), foreign, tokens[at].truncated)
        return [predictions[position] for position in range(len(texts))]


_loaded: dict[Path, Model] = {}
_loading = threading.Lock()


def load_model(folder: Path) -> Model:
    """Load once a process. Routers hold only the path, which keeps them cheap and picklable."""
    if folder not in _loaded:
        with _loading:
            if folder not in _loaded:
                _loaded[folder] = Model(folder)
    return _loaded[folder]
