"""Four ways to answer the same mixed questions with a real LLM: right answers, and their cost."""

import json
import os
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from pathlib import Path
from time import perf_counter

import numpy as np
from openai import OpenAIError

from benchmarks.figures import Row, estimate, read_rows, share
from benchmarks.hops import ranker_that_never_saw, read_corpus
from benchmarks.llm import CountedLLM, llm_parser
from benchmarks.searches import Search, bm25
from benchmarks.sub_questions import sub_question_engine
from lag_router import Config, Passage, Pipeline, Router

# Of every eight questions: corpus, and whether it takes several hops.
MIX = [
    *[("2wiki", True), ("hotpotqa", True), ("musique", True), ("company", True)],
    *[("musique", False)] * 4,
]
# Few and short, because the LLM reads slowly on a CPU. Plain retrieval gets twice as many.
PASSAGES, CHARACTERS = 2, 500
REPLY_TOKENS = 60
# The ways take turns, so a slow spell of the machine hits them alike. A turn is several questions,
# since a server skips the part of a prompt that the one before it shared.
TURN = 4
BASELINE = "plain retrieval"

Answerer = Callable[[str], str]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = llm_parser(__doc__, questions=100)
    parser.add_argument(
        "--results", type=Path, default=Path("answers.jsonl"), help="to resume from"
    )
    given = parser.parse_args(arguments)
    done = {(row["way"], row["question"]): row for row in _finished(given.results)}
    asked = list(islice(_mixed(given.data / "qa"), given.questions))

    llm = CountedLLM(given.llm, REPLY_TOKENS, cached=False)  # so that the seconds are real
    if others := {row["model"] for row in done.values()} - {llm.model}:
        raise SystemExit(f"{given.results} holds answers from {min(others)}. Give other --results.")
    with given.results.open("a", encoding="utf-8") as results:
        for start, way in product(range(0, len(asked), TURN), WAYS):
            for corpus, row, search in asked[start : start + TURN]:
                if (way, row["text"]) not in done:
                    with ranker_that_never_saw(corpus):
                        result = done[way, row["text"]] = _attempt(way, llm, search, row)
                    print(json.dumps(result), file=results, flush=True)
    _report({way: [done[way, row["text"]] for _, row, _ in asked] for way in WAYS})


def _finished(path: Path) -> list[Row]:
    """Drop a last line that was cut short when a run was stopped."""
    if not path.exists():
        return []
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    return read_rows(path)


def _mixed(folder: Path) -> Iterator[tuple[str, Row, Search]]:
    """Seeded, and a longer run starts with a shorter one's questions."""
    streams = {}
    for name in dict.fromkeys(name for name, _ in MIX):
        passages, rows = read_corpus(folder / name)
        search = _clipped(bm25(passages))
        rows = rows[:-50] if name == "2wiki" else rows  # the plan prompt was tried on those
        random.Random(0).shuffle(rows)
        for several in (True, False):
            chosen = [(name, row, search) for row in rows if (row["hops"] > 1) == several]
            streams[name, several] = iter(chosen)
    while turn := [asked for kind in MIX for asked in islice(streams[kind], 1)]:
        yield from turn


def _clipped(search: Search) -> Search:
    return lambda query, count=PASSAGES: [
        Passage(passage.text[:CHARACTERS], passage.id) for passage in search(query, count)
    ]


def _attempt(way: str, llm: CountedLLM, search: Search, row: Row) -> Row:
    found: list[Passage] = []

    def noted(query: str, count: int = PASSAGES) -> list[Passage]:
        found.extend(passages := search(query, count))
        return passages

    answer = WAYS[way](llm, noted)
    llm.calls = llm.tokens = llm.failures = 0
    started = perf_counter()
    with suppress(OpenAIError):
        reply = answer(row["text"])
    if llm.failures:  # even one that was survived, since it made the answer worse
        raise SystemExit("A call to the LLM failed. Mend the server, and run again to resume.")
    cost = {"calls": llm.calls, "tokens": llm.tokens, "seconds": perf_counter() - started}
    names = {"model": llm.model, "way": way, "question": row["text"]}
    gold = np.isin(row["supporting"], [passage.id for passage in found]).mean()
    return names | {"reply": reply, "right": is_right(row, reply), "gold": gold} | cost


def _report(results: dict[str, list[Row]]) -> None:
    for way, rows in results.items():
        right = [row["right"] for row in rows]
        print(f"{way}\n  right    {share(right)}; {sum(not row['reply'] for row in rows)} empty")
        for other in (BASELINE, "planned steps"):
            if other != way:
                gains = [a - b["right"] for a, b in zip(right, results[other], strict=True)]
                print(f"    less {other}, paired: {estimate(gains)}")
        for name in ("gold", "calls", "tokens", "seconds"):
            print(f"  {name:<9}{estimate([row[name] for row in rows])}")


def is_right(row: Row, reply: str) -> bool:
    """The reply holds a gold answer. Where the question offers two, it must name that one first."""
    reply, question = _words(reply), _words(row["text"])
    choices = re.fullmatch(r".*?, (.+) or (.+)\?", row["text"])
    for gold in map(_words, row["answers"]):
        rivals = [_words(c) for c in choices.groups()] if choices and gold in question else []
        others = [rival for rival in rivals if gold not in rival and rival in reply]
        if gold in reply and all(reply.index(gold) < reply.index(other) for other in others):
            return True
    return False


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", re.sub(r"\(.*?\)", "", text.lower()))) + " "


def plain_retrieval(llm: CountedLLM, search: Search) -> Answerer:
    pipeline = Pipeline(llm, partial(search, count=2 * PASSAGES))
    return lambda question: pipeline.ask(question, force="retrieve").text


def routed(llm: CountedLLM, search: Search, *, one_call: bool) -> Answerer:
    pipeline = Pipeline(llm, search, router=Router(Config(reasoning={"one_call": one_call})))
    return lambda question: pipeline.ask(question).text


WAYS: dict[str, Callable[[CountedLLM, Search], Answerer]] = {
    BASELINE: plain_retrieval,
    "one call": partial(routed, one_call=True),
    "planned steps": partial(routed, one_call=False),
    "SubQuestionQueryEngine": sub_question_engine,
}

if __name__ == "__main__":
    main()
