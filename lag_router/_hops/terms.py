"""Text as terms, the units that are compared, and how much each one says."""

import math
import re
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache

from lag_router._english.words import FUNCTION_WORDS, stem

# Scripts with no spaces between words are compared by their pairs of characters.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]{{1,40}}")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_RANK_OFFSET = 20  # so that the few commonest words don't stretch the scale


@lru_cache(maxsize=30_000)
def term_of(word: str) -> str:
    lower = word.casefold()
    return lower if lower in FUNCTION_WORDS else stem(lower)


def terms_in(text: str) -> list[str]:
    words = WORD.findall(text)
    if text.isascii() or not _IS_UNSPACED.search(text):
        return list(map(term_of, words))
    return [term for word in words for term in _terms_of(word)]


def _terms_of(word: str) -> list[str]:
    if not _IS_UNSPACED.match(word):
        return [term_of(word)]
    return [word[at : at + 2] for at in range(max(len(word) - 1, 1))]


def spaced(terms: Iterable[str]) -> str:
    """One run of terms holds another if its spaced form does."""
    return f" {' '.join(terms)} "


class Rarity(dict[str, float]):
    """From 0 for "the" to 1 for an unknown term. A retriever tells nothing of its own corpus."""

    def __init__(self, commonest_first: Sequence[str]) -> None:
        scale = math.log1p(2 * len(commonest_first) / _RANK_OFFSET)
        for rank, term in enumerate(commonest_first, _RANK_OFFSET):
            self[term] = math.log1p(rank / _RANK_OFFSET) / scale
        self.update(dict.fromkeys(FUNCTION_WORDS, 0.0))

    def __missing__(self, term: str) -> float:
        return 1.0

    def weights(self, terms: Iterable[str]) -> dict[str, float]:
        return {term: weight for term in terms if (weight := self[term])}


def share(weights: dict[str, float], held: Container[str]) -> float:
    """How much of the weight lies on terms that are held."""
    found = 0.0
    for term in weights:
        if term in held:
            found += weights[term]
    return found and found / sum(weights.values())
