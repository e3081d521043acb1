"""Keyword search (BM25, with stemming) over a file in notebooks/corpus."""

from pathlib import Path

from lag_router._sources.keywords import Keywords


class Corpus:
    def __init__(self, name: str) -> None:
        text = (Path(__file__).parents[1] / "corpus" / f"{name}.md").read_text(encoding="utf-8")
        sections = (section.strip().partition("\n") for section in text.split("\n## ")[1:])
        self.passages = {title: body for title, _, body in sections}
        self._index = Keywords([f"{title}. {body}" for title, body in self.passages.items()])

    def search(self, question: str, count: int) -> dict[str, str]:
        """The best passages by title, best first."""
        scores = dict(zip(self.passages, self._index.scores(question), strict=True))
        ranked = sorted(scores, key=lambda title: -round(float(scores[title]), 4))
        return {title: self.passages[title] for title in ranked[:count] if scores[title] > 0}
