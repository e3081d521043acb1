"""all-MiniLM-L6-v2 as INT8 ONNX, which needs no torch."""

import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def embed(texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text."""
    return np.array([_vector(text) for text in texts])


@cache
def _vector(text: str) -> np.ndarray:
    """One at a time, since this file's quantisation depends on the batch."""
    session, tokenizer = _load()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    vector = session.run(None, feed)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


@cache
def _load() -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    names = ("onnx/model_quantized.onnx", "tokenizer.json")
    model, definition = (hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in names)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    unpadded = json.loads(Path(definition).read_bytes()) | {"padding": None}
    tokenizer = Tokenizer.from_str(json.dumps(unpadded))
    compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return onnxruntime.InferenceSession(model, settings), compiled
