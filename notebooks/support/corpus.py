"""Keyword search (BM25, with stemming) over a file in notebooks/corpus."""

from pathlib import Path

import bm25s
from Stemmer import Stemmer


class Corpus:
    def __init__(self, name: str) -> None:
        text = (Path(__file__).parents[1] / "corpus" / f"{name}.md").read_text(encoding="utf-8")
        sections = (section.strip().partition("\n") for section in text.split("\n## ")[1:])
        self.passages = {title: body for title, _, body in sections}
        self._index = bm25s.BM25()
        titled = [f"{title}. {body}" for title, body in self.passages.items()]
        self._index.index(_words(titled), show_progress=False)

    def search(self, question: str, count: int) -> dict[str, str]:
        """The best passages by title, best first."""
        (words,) = _words([question])
        if not words:
            return {}
        scores = dict(zip(self.passages, self._index.get_scores(words), strict=True))
        ranked = sorted(scores, key=lambda title: -round(float(scores[title]), 4))
        return {title: self.passages[title] for title in ranked[:count] if scores[title] > 0}


def _words(texts: list[str]) -> list[list[str]]:
    return bm25s.tokenize(
        texts,
        stopwords="en_plus",
        stemmer=Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )
