"""Measure the shipped ranker, and the trail's thresholds, on the corpora that training left out."""

from collections.abc import Callable, Iterator

from benchmarks.hops import measure
from benchmarks.searches import Search, bm25, minilm
from training.hops.corpus import (
    FIRMS,
    HELD_BACK,
    VOLUMES,
    Corpus,
    encyclopedia,
    read_written,
    with_lookalikes,
)


def held_back() -> Iterator[tuple[str, Corpus]]:
    for path in FIRMS:
        if path.stem in HELD_BACK:
            yield path.stem, with_lookalikes(read_written(path))
    yield "encyclopedia", encyclopedia(path for path in VOLUMES if path.stem in HELD_BACK)


def report(name: str, corpus: Corpus, retriever: Callable[..., Search]) -> None:
    search = retriever(corpus.passages)
    for kind, is_single in ("multi-hop", False), ("single-hop", True):
        asked = [each for each in corpus.examples if (len(each.gold) == 1) == is_single]
        rows = [{"text": question, "supporting": gold} for question, gold in asked]
        print(f"{name}, {kind}, {retriever.__name__}, {measure(rows, search, None)}", flush=True)


if __name__ == "__main__":
    for name, corpus in held_back():
        for retriever in bm25, minilm:
            report(name, corpus, retriever)
