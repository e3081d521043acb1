"""BM25 over the sources, for when there is no embedder or it has failed."""

from collections.abc import Sequence

import numpy as np

from lag_router._errors import needs_extra
from lag_router._routing.embedding import Vectors
from lag_router._routing.sources import Source


class Keywords:
    def __init__(self, sources: Sequence[Source]) -> None:
        with needs_extra("bm25", "bm25s", "Stemmer"):
            import bm25s
            import Stemmer  # noqa: F401
        texts = [" ".join([s.name.replace("_", " "), s.description, *s.examples]) for s in sources]
        self._index = bm25s.BM25()
        # bm25s can't index a corpus with no words. No question holds this one.
        self._index.index([[*words, " "] for words in _words(texts)], show_progress=False)

    def scores(self, wordings: Sequence[str]) -> Vectors:
        """The best source scores 1, unless none shares a word with the question."""
        words = [word for each in _words(wordings) for word in each]
        scores = self._index.get_scores_from_ids(self._index.get_tokens_ids(words))
        return np.asarray(scores / (scores.max() or 1), dtype=np.float32)


def _words(texts: Sequence[str]) -> list[list[str]]:
    import bm25s
    from Stemmer import Stemmer

    words: list[list[str]] = bm25s.tokenize(
        list(texts),
        stopwords="en_plus",
        stemmer=Stemmer("english"),  # it keeps state, so threads can't share one
        token_pattern=r"\w+",
        return_ids=False,
        show_progress=False,
    )
    return words
