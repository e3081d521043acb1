"""A question set with its passages, searched by all-MiniLM-L6-v2 over "title. text"."""

import hashlib
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.cache import cache
from benchmarks.figures import Row, read_rows
from lag_router import Passage, SentenceEmbedder


class Corpus:
    def __init__(self, folder: Path, questions: str = "questions") -> None:
        self.questions = read_rows(folder / f"{questions}.jsonl")
        rows = read_rows(folder / "passages.jsonl")
        self.passages = [Passage(f"{row['title']}. {row['text']}", row["id"]) for row in rows]
        self._embedder = SentenceEmbedder()
        texts = [passage.text for passage in self.passages]
        key = hashlib.sha256("\n".join([self._embedder.name, *texts]).encode()).hexdigest()
        if key not in cache:
            cache[key] = np.array(self._embedder(texts), dtype=np.float32)
        self._vectors = cache[key]

    def search(self, question: str, count: int = 5) -> list[Passage]:
        (vector,) = self._embedder([question])
        ranked = np.argsort(-self._vectors @ np.array(vector, dtype=np.float32), kind="stable")
        return [self.passages[position] for position in ranked[:count]]

    def sample(self, count: int) -> list[Row]:
        """Seeded. The last 50 questions are left out, since the prompts were tried on them."""
        rows = self.questions[:-50]
        return random.Random(0).sample(rows, len(rows))[:count]


def gold_found(row: Row, passages: Iterable[Passage]) -> float:
    gold = set(row["supporting"])
    return len(gold & {passage.id for passage in passages}) / len(gold)
