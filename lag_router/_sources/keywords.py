"""BM25, and the words that it compares, in any script. It needs the `bm25` extra."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lag_router._errors import needs_extra

_HAN = "\u3005\u3400-\u9fff\U00020000-\U000323af"
_HANGUL = "\uac00-\ud7a3"
_KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff"
_THAI_LAO_MYANMAR_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3"
_UNSPACED = f"{_HAN}{_HANGUL}{_KANA}{_THAI_LAO_MYANMAR_KHMER}"
# One syllable may be a whole word: any Han character, or the Korean one before a particle.
_SHORT_WORD = re.compile(f"[{_HAN}]|^[{_HANGUL}]")
# bm25s has their stop words.
_OTHER_LANGUAGES = ("DUTCH", "FRENCH", "GERMAN", "ITALIAN", "PORTUGUESE", "RUSSIAN", "SPANISH")


class Keywords:
    """Scores texts against a question.

    An English text is indexed by its stems, and any other by its words as they stand. A question
    is too short to tell its language by, so it is looked up in both forms.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        with needs_extra("bm25", "bm25s", "Stemmer"):
            import bm25s
            import Stemmer  # noqa: F401
        terms = [_terms(_words(text)) for text in texts]
        self.has_words = any(terms)
        self._index = bm25s.BM25()
        # bm25s can't index a corpus with no words. No question holds this one.
        self._index.index([[*each, " "] for each in terms or [[]]], show_progress=False)

    def scores(self, question: str) -> NDArray[np.float32]:
        """One for each text. It is 0 where they share no word."""
        words = _words(question)
        known = self._index.get_tokens_ids([*_stems(words), *words])
        return np.asarray(self._index.get_scores_from_ids(known), dtype=np.float32)


def _words(text: str) -> list[str]:
    """Where spaces don't mark the words, each pair of characters stands for one."""
    words: list[str] = []
    for unspaced, word in _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold()):
        words += [word] if word else map("".join, pairwise(unspaced))
        words += _SHORT_WORD.findall(unspaced)
    return words


def _terms(words: list[str]) -> list[str]:
    """English is assumed, unless the commonest words or the letters say otherwise."""
    english, *others = _stop_words()
    distinct = set(words)
    other = max(others, key=lambda stop_words: len(distinct & stop_words))
    is_other = len(distinct & other) > len(distinct & english) + 1
    if is_other or 2 * sum(word.isascii() for word in words) < len(words):
        return [word for word in words if not (is_other and word in other)]
    return _stems(words)


def _stems(words: list[str]) -> list[str]:
    """Each is marked, so that a word of another language never passes for one."""
    from Stemmer import Stemmer  # it keeps state, so threads can't share one

    english = _stop_words()[0]
    stems = Stemmer("english").stemWords([word for word in words if word not in english])
    return [f"{stem}-" for stem in stems]


@cache
def _stop_words() -> list[frozenset[str]]:
    from bm25s import stopwords

    names = ("EN_PLUS", *_OTHER_LANGUAGES)
    return [frozenset(getattr(stopwords, f"STOPWORDS_{name}")) for name in names]


@cache
def _word_pattern() -> re.Pattern[str]:
    """Python's word characters leave out combining marks, which are Hindi's vowels."""
    characters = map(chr, range(0x300, 0x2000))
    marks = "".join(each for each in characters if unicodedata.category(each).startswith("M"))
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"([{_UNSPACED}]+)|({letter}+(?:[{marks}]+{letter}*)*)")
