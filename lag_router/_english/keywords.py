"""The words that BM25 compares. It needs the `bm25` extra."""

from collections.abc import Sequence


def stems(texts: Sequence[str]) -> list[list[str]]:
    """Each text's words, stemmed, and without the commonest."""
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
