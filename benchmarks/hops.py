"""Hops with no LLM: gold passages found, against one search, and what they cost."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from time import process_time, thread_time
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.figures import Row, estimate, options, read_rows
from benchmarks.searches import Search, bm25, minilm
from lag_router import Passage, Pipeline
from lag_router._hops.ranker import SHIPPED, load_ranker

# For the corpus that the shipped one learnt from: python -m training.hops --public musique --out …
OTHER_RANKER = Path(__file__).parent / "other_ranker.json"
RETRIEVERS = {
    "2wiki": [bm25],
    "musique": [bm25],
    "hotpotqa": [bm25],
    "company": [bm25, minilm],
    "lihua_world": [bm25],
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("corpora", nargs="*", default=list(RETRIEVERS))
    parser.add_argument("--questions", type=int, default=500, help="at most, for each row")
    parser.add_argument("--force", choices=["retrieve", "decompose"], help="in place of the router")
    given = parser.parse_args()
    for name in given.corpora:
        passages, questions = read_corpus(given.data / "qa" / name)
        for retriever in RETRIEVERS.get(name, [bm25]):
            search = retriever(passages)
            for kind, rows in _by_kind(questions):
                with ranker_that_never_saw(name):
                    figures = measure(rows[: given.questions], search, given.force)
                print(f"{name}, {kind}, {retriever.__name__}, {figures}", flush=True)


def read_corpus(folder: Path) -> tuple[list[Passage], list[Row]]:
    passages = read_rows(folder / "passages.jsonl")
    questions = read_rows(folder / "questions.jsonl")
    if (single := folder / "single_hop.jsonl").exists():
        questions += read_rows(single)
    return [Passage(f"{row['title']}. {row['text']}", row["id"]) for row in passages], questions


def ranker_file(corpus: str) -> Path:
    """The shipped one, unless it was trained on that corpus."""
    is_seen = corpus == json.loads(SHIPPED.read_text(encoding="utf-8"))["public"]
    return OTHER_RANKER if is_seen else SHIPPED


def ranker_that_never_saw(corpus: str) -> AbstractContextManager[Any]:
    ranker = load_ranker(ranker_file(corpus))
    return patch("lag_router._hops.ranker.load_ranker", lambda: ranker)


def _by_kind(questions: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    several = [row for row in questions if row["hops"] > 1]
    kinds = {
        "multi-hop": several,
        "bridges alone": [row for row in several if row.get("kind") == "bridge"],
        "single-hop": [row for row in questions if row["hops"] == 1],
    }
    return ((kind, rows) for kind, rows in kinds.items() if rows)


def measure(rows: Sequence[Row], search: Search, force: Any) -> str:
    searching: list[float] = []

    def timed(query: str) -> list[Passage]:
        started = thread_time()
        found = search(query)
        searching.append(thread_time() - started)
        return found

    pipeline = Pipeline(retriever=timed)
    pipeline.gather(rows[0]["text"], force=force)  # loads the models
    searching.clear()
    started = process_time()
    answers = [pipeline.gather(row["text"], force=force) for row in rows]
    own_seconds = process_time() - started - sum(searching)

    def gold(results: Sequence[Sequence[Passage]], first: int) -> list[float]:
        return [
            np.isin(row["supporting"], [passage.id for passage in found[:first]]).mean()
            for row, found in zip(rows, results, strict=True)
        ]

    once, hops = [search(row["text"], 10) for row in rows], [answer.sources for answer in answers]
    lines = [
        f"first {first:<3}one search {np.mean(gold(once, first)):.3f}, "
        f"hops {np.mean(gold(hops, first)):.3f}, "
        f"gain {estimate(np.subtract(gold(hops, first), gold(once, first)))}"
        for first in (5, 10)
    ]
    decomposed = np.mean([answer.decision.route == "decompose" for answer in answers])
    cost = f"{len(searching) / len(rows):.2f} searches, {own_seconds / len(rows) * 1000:.1f} ms"
    return "\n  ".join([f"n = {len(rows)}: {decomposed:.0%} decomposed, {cost}", *lines])


if __name__ == "__main__":
    main()
