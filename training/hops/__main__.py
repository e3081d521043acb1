"""Train the ranker that hops use. Each round learns from the trails of the round before."""

import json
import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.figures import options, read_rows
from benchmarks.searches import Search, bm25, minilm
from lag_router._english.words import FUNCTION_WORDS
from lag_router._hops.ranker import FORMAT, SHIPPED, Features, Network, Ranker
from lag_router._hops.terms import Rarity, terms_in
from training.hops.corpus import (
    FIRMS,
    HELD_BACK,
    VOLUMES,
    Corpus,
    Example,
    encyclopedia,
    padded,
    read_public,
    read_written,
    with_lookalikes,
    with_single_hops,
)
from training.hops.lessons import LabelledTrail

WORD_SOURCES = ("dolly", "hotpotqa", "oasst1", "policyqa", "squad", "triviaqa", "workplace")
TERMS = 4000
ROUNDS = (0.06, 0.1, 0.25, 1.0)  # the share of the questions that each follows
# How often a router is taken to choose `decompose`, for one hop and for several. No real one is
# asked, so that the ranker outlives any routing model.
FIRM_DECOMPOSED, ENCYCLOPEDIA_DECOMPOSED = (0.08, 0.4), (0.2, 0.92)
MEMBERS, HIDDEN = 3, 20
STEPS, BATCH = 2000, 256  # of gradient descent, for each network


class Case(NamedTuple):
    example: Example
    texts: dict[str, str]
    search: Search
    expects_hops: bool


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--public", default="hotpotqa", help="the set in DATA/qa to learn from")
    given = parser.parse_args()

    firms, volumes = ([p for p in paths if p.stem not in HELD_BACK] for paths in (FIRMS, VOLUMES))
    cases = [case for at, path in enumerate(firms) for case in firm_cases(path, firms[at - 1])]
    cases += encyclopedia_cases(volumes)
    cases += public_cases(given.data / "qa" / given.public)
    terms = common_terms(given.data / "train")
    stored = {
        "format": FORMAT,
        "public": given.public,
        "terms": " ".join(terms),
        "networks": train(cases, Rarity(terms)),
    }
    given.out.write_text(json.dumps(stored, separators=(",", ":")) + "\n", encoding="utf-8")


def encyclopedia_cases(volumes: list[Path]) -> Iterator[Case]:
    titled, headed = encyclopedia(volumes), encyclopedia(volumes, "{title}\n{text}")
    yield from cases_of(titled, bm25, 5, ENCYCLOPEDIA_DECOMPOSED)
    yield from cases_of(headed, minilm, 4, ENCYCLOPEDIA_DECOMPOSED)


def public_cases(folder: Path) -> Iterator[Case]:
    """Written corpora are easier than real ones, and alone would teach it to stop too soon."""
    corpus = with_single_hops(read_public(folder))
    for count in (3, 4, 5, 6):
        yield from cases_of(corpus, bm25, count, ENCYCLOPEDIA_DECOMPOSED)


def firm_cases(path: Path, neighbour: Path) -> Iterator[Case]:
    """Retrievers differ in their kind, in how much they return, and in how passages are cut."""
    titled, bare, headed = (
        with_lookalikes(read_written(path, layout))
        for layout in ("{title}. {text}", "{text}", "{title}\n{text}")
    )
    another = read_written(neighbour, "{text}")
    yield from cases_of(titled, bm25, 5, FIRM_DECOMPOSED)
    yield from cases_of(bare, bm25, 3, FIRM_DECOMPOSED)
    yield from cases_of(headed, minilm, 5, FIRM_DECOMPOSED)
    yield from cases_of(padded(headed, another), bm25, 4, FIRM_DECOMPOSED)


def cases_of(
    corpus: Corpus, retriever: Any, count: int, decomposed: tuple[float, float]
) -> list[Case]:
    texts = {passage.id: passage.text for passage in corpus.passages}
    search = cache(partial(retriever(corpus.passages), count=count))
    chance = random.Random(len(texts) + count)
    return [
        Case(example, texts, search, chance.random() < decomposed[len(example.gold) > 1])
        for example in corpus.examples
    ]


def common_terms(folder: Path) -> list[str]:
    """Each source has the same say, whatever its size."""
    shares: Counter[str] = Counter()
    for source in WORD_SOURCES:
        texts = [row["text"] for row in read_rows(folder / f"{source}.jsonl")]
        counts = Counter(term for text in texts for term in dict.fromkeys(terms_in(text)))
        total = counts.total()
        shares.update({term: count / total for term, count in counts.items() if term.isascii()})
    return [term for term, _ in shares.most_common() if term not in FUNCTION_WORDS][:TERMS]


def train(cases: list[Case], rarity: Rarity) -> dict[str, Any]:
    networks: dict[Any, Any] = {}
    for number, share in enumerate(ROUNDS):
        ranker = Ranker(rarity, {name: Network(stored) for name, stored in networks.items()})
        lessons = defaultdict(list)
        for case in random.Random(number).sample(cases, int(share * len(cases))):
            for judgement, rows in LabelledTrail(*case, ranker).follow().items():
                lessons[judgement] += rows
        networks = {name: fit(rows, int(STEPS * share**0.5)) for name, rows in lessons.items()}
        print(f"round {number + 1}:", {name: len(rows) for name, rows in lessons.items()})
    return networks


def fit(lessons: list[tuple[Features, bool]], steps: int) -> dict[str, Any]:
    """Several networks, stored as one wide one that gives the mean of their logits."""
    inputs = np.array([list(row.values()) for row, _ in lessons], dtype=np.float32)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.1
    settings = {
        "alpha": 0.25,
        "batch_size": BATCH,
        "learning_rate_init": 0.003,
        "max_iter": max(steps * BATCH // len(inputs), 3),
    }
    scaled, labels = (inputs - mean) / spread, [label for _, label in lessons]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        members = [
            MLPClassifier((HIDDEN,), random_state=seed, **settings).fit(scaled, labels)
            for seed in range(MEMBERS)
        ]
    # The scaling is folded in, so that the stored network takes the features as they are.
    hidden = np.hstack([member.coefs_[0] for member in members]) / spread[:, None]
    bias = np.hstack([member.intercepts_[0] for member in members]) - mean @ hidden
    output = np.append(
        [member.coefs_[1] for member in members], sum(member.intercepts_[1] for member in members)
    )
    return {
        "features": list(lessons[0][0]),
        "hidden": np.vstack([hidden, bias]).astype(float).round(4).tolist(),
        "output": (output / MEMBERS).astype(float).round(4).tolist(),
    }


if __name__ == "__main__":
    main()
