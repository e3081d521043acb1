"""What a text's words alone tell: a vector for its subject, and cues to its kind."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from lag_router._scoring.vectors import Array, unit

CUE_BUCKETS = 2**16
_SPELLING_BUCKETS = 256
_SPELLING_WEIGHT = 0.5  # beside the meaning of a known word
_COMMON_WORDS = 150  # with all others blanked out, these leave the frame of a sentence
_HALF_WEIGHT_RANK = 100  # a word's weight rises with its rank, since common ones say little
# Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_TOKEN = re.compile(rf"{_WORD.pattern}|\d+|[?!.,]")
_CLAUSE_END = re.compile(r"[.,;?!:]\s+")
_PLAIN = str.maketrans({"'": None, "’": None, "？": "?"})


class Cues(NamedTuple):
    """What tells a text's kind."""

    buckets: list[int]  # of its hashed cues
    strengths: list[float]  # of each
    meanings: Array  # of all its words, and of the first


class Lexicon:
    """English words, commonest first, each with a vector for its meaning."""

    def __init__(self, words: Sequence[str], vectors: Array) -> None:
        self._ranks = {word: rank for rank, word in enumerate(words)}
        self._vectors = unit(vectors.astype(np.float32))

    def embed(self, texts: Sequence[str]) -> Array:
        """An embedder that needs no model. Words that it doesn't know are compared by spelling."""
        return np.array([self._subject(text) for text in texts])

    def cues(self, text: str) -> Cues:
        plain = text.lower().translate(_PLAIN)
        tokens = _TOKEN.findall(plain.rstrip("?!., "))
        ending = "?" if plain.endswith("?") else "."
        buckets: list[int] = []
        strengths: list[float] = []
        for weight, family in (
            (1.0, self._phrases(tokens, ending)),
            (1.0, _letter_runs(text.lower())),
            (0.6, _openings(plain, ending)),
            (0.5, self._distant_pairs(tokens)),
        ):
            buckets += sorted(crc32(cue.encode()) % CUE_BUCKETS for cue in family)
            strengths += [weight / len(family) ** 0.5 for _ in family]
        known = self._vectors[[self._ranks[token] for token in tokens if token in self._ranks]]
        return Cues(buckets, strengths, np.concatenate([unit(known.sum(0)), known[:1].sum(0)]))

    def _phrases(self, tokens: Sequence[str], ending: str) -> set[str]:
        blanked = [token if self._is_common(token) else "_" for token in tokens]
        frame = ["<", *(token for token, _ in groupby(blanked)), ">"]
        return {
            *tokens,
            *map(" ".join, pairwise(["<", *tokens, ">"])),
            *map("|".join, zip(frame, frame[1:], frame[2:], strict=False)),
            f"<length {len(tokens).bit_length()}>",
            f"<ends {ending}>",
        }

    def _distant_pairs(self, tokens: Sequence[str]) -> set[str]:
        common = list(filter(self._is_common, tokens))
        return {f"{a}~{b}" for at, a in enumerate(common) for b in common[at + 1 : at + 5]}

    def _is_common(self, token: str) -> bool:
        return token in "?!.," or self._ranks.get(token, _COMMON_WORDS) < _COMMON_WORDS

    def _subject(self, text: str) -> Array:
        meaning = np.zeros(self._vectors.shape[1], np.float32)
        spelling = np.zeros(_SPELLING_BUCKETS, np.float32)
        for word in words_of(text):
            if (rank := self._ranks.get(word)) is None:
                spelt = 1.0
            else:
                weight = rank / (rank + _HALF_WEIGHT_RANK)
                meaning += weight * self._vectors[rank]
                spelt = weight * _SPELLING_WEIGHT
            for bucket, sign in _trigrams(word):
                spelling[bucket] += sign * spelt / len(word) ** 0.5
        return unit(np.concatenate([meaning, spelling]))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower().translate(_PLAIN))


def _letter_runs(text: str) -> set[str]:
    spaced = f" {text} "
    return {f"#{spaced[at : at + n]}" for n in (3, 5) for at in range(len(spaced) - n + 1)}


def _openings(text: str, ending: str) -> set[str]:
    """How each clause begins. The last one most often says what is wanted."""
    clauses = [clause.split() for clause in _CLAUSE_END.split(text)]
    return {
        *(f"<opens {' '.join(words[:n])}>" for words in clauses for n in (1, 2, 3)),
        *(f"<last {' '.join(clauses[-1][:n])}{ending}>" for n in (1, 2)),
        f"<clauses {min(len(clauses), 3)}{ending}>",
    }


def _trigrams(word: str) -> Iterator[tuple[int, int]]:
    """Each has a bucket and a sign, so that those which share a bucket cancel on average."""
    marked = f"<{word}>"
    for start in range(len(word)):
        rest, bucket = divmod(crc32(marked[start : start + 3].encode()), _SPELLING_BUCKETS)
        yield bucket, 1 if rest % 2 else -1
