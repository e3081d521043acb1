"""The parts that read words: the lexicon, and the weights of the cues to a text's kind."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from lag_router._own_routes.judgement import KINDS
from lag_router._own_routes.wording import CUE_BUCKETS, Lexicon, words_of
from lag_router._scoring.vectors import unit
from training import minilm
from training.own_routes.material import HERE, Message, read_rows

WORDS, WIDTH = 10_000, 96
_MEANING_SCALE = 0.5  # beside the cues, so that one penalty suits both


def word_vectors() -> tuple[np.ndarray, np.ndarray]:
    """The commonest words, and the main components of MiniLM's vector for each, as INT8."""
    files = sorted((HERE.parent / "messages").glob("*.jsonl"))
    rows = [row for file in files for row in read_rows(file) if "lang" not in row]
    counts = Counter(word for row in rows for word in dict.fromkeys(words_of(row["text"][:400])))
    words = [word for word, _ in counts.most_common() if word.isascii() and len(word) < 17][:WORDS]
    vectors = minilm.embed(words)
    vectors -= vectors.mean(0)
    reduced = unit(vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -WIDTH:])
    scaled = 127 * reduced / np.abs(reduced).max(1, keepdims=True)
    return np.array(words), scaled.round().astype(np.int8)


def cue_weights(
    lexicon: Lexicon, messages: Sequence[Message], descriptions: Sequence[Message]
) -> dict[str, np.ndarray]:
    known = [message for message in messages if message.kind in KINDS]
    of_kinds = _fit(lexicon, known, [KINDS.index(message.kind) for message in known])
    of_routes = _fit(lexicon, descriptions, [each.kind == "request" for each in descriptions])
    weights = np.hstack([of_kinds, of_routes])
    return {
        "cue_weights": ((weights[:CUE_BUCKETS] * 32).round() / 32).astype(
            np.float16
        ),  # packs small
        "meaning_weights": weights[CUE_BUCKETS:].astype(np.float32),
    }


def _fit(lexicon: Lexicon, messages: Sequence[Message], labels: Sequence[int]) -> np.ndarray:
    buckets, strengths, meanings = zip(*(lexicon.cues(each.text) for each in messages), strict=True)
    ends = np.cumsum([0, *map(len, buckets)])
    present = np.concatenate(strengths), np.concatenate(buckets), ends
    hashed = sparse.csr_matrix(present, shape=(len(messages), CUE_BUCKETS))
    inputs = sparse.hstack([hashed, np.array(meanings) * _MEANING_SCALE]).tocsr()
    model = LogisticRegression(C=10, solver="newton-cg", tol=1e-4).fit(inputs, labels)
    model.coef_[:, CUE_BUCKETS:] *= _MEANING_SCALE
    return np.vstack([model.coef_.T, model.intercept_])
