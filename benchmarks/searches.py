"""Two retrievers over any passages: BM25, and all-MiniLM-L6-v2 in ONNX."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import bm25s
import numpy as np
from Stemmer import Stemmer

from lag_router import Passage
from lag_router._scoring.tokens import compiled

Search = Callable[..., list[Passage]]
"""search(query, count=5)"""

_MINILM = "Xenova/all-MiniLM-L6-v2"
_MINILM_TOKENS = 256


def bm25(passages: Sequence[Passage]) -> Search:
    """With bm25s's defaults, and English stems."""
    tokenizer = bm25s.tokenization.Tokenizer(stopwords="en", stemmer=Stemmer("english"))
    index = bm25s.BM25()
    texts = [passage.text for passage in passages]
    index.index(
        tokenizer.tokenize(texts, return_as="tuple", show_progress=False), show_progress=False
    )

    def search(query: str, count: int = 5) -> list[Passage]:
        (words,) = tokenizer.tokenize([query], update_vocab=False, show_progress=False)
        scores = index.get_scores_from_ids(words)
        matching = np.flatnonzero(scores)
        return [passages[at] for at in matching[_best(scores[matching], count)]]

    return search


def minilm(passages: Sequence[Passage]) -> Search:
    embed = _minilm_embedder()
    vectors = np.array([embed(passage.text) for passage in passages])
    return lambda query, count=5: [passages[at] for at in _best(vectors @ embed(query), count)]


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    high = np.flatnonzero(scores >= least)
    return high[np.argsort(-scores[high], kind="stable")][:count]


@cache
def _minilm_embedder() -> Callable[[str], np.ndarray]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from huggingface_hub import hf_hub_download

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(_MINILM, "onnx/model.onnx"), settings)
    definition = json.loads(Path(hf_hub_download(_MINILM, "tokenizer.json")).read_bytes())
    encode = compiled(json.dumps(definition | {"padding": None, "truncation": None})).encode

    @cache
    def embed(text: str) -> np.ndarray:
        ids = np.array([encode(text).ids[:_MINILM_TOKENS]])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    return embed
