"""Labelled messages, read from disk and turned into targets for the heads."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lag_router import heuristic_ambiguity

MESSAGES = Path(__file__).parent / "messages"
CASES = Path(__file__).parents[1] / "tests" / "data" / "cases.jsonl"

# Whole domains are held back, so that thresholds are set on traffic that the model has not seen.
VALIDATION_DOMAINS = set((MESSAGES / "held_back.txt").read_text("utf-8").splitlines())

# Rows taken from each public source. A source has one style and mostly one route, so none may
# dominate. ambignq and in3 are left out: their "ambiguous" is a far lower bar than ours.
# So is hwu64_general, whose rows presume an earlier turn.
PUBLIC_CAPS = {
    "2wiki": 1000, "fanoutqa": 400, "hotpotqa": 1500, "morehopqa": 100, "mquake": 600,
    "multihop_rag": 150, "musique": 1500, "strategyqa": 400, "docugami_sec10q": 141,
    "askubuntu_webapps": 251, "banking77": 1200, "delucionqa": 500, "emanual": 400,
    "fanoutqa_steps": 300, "musique_steps": 300, "nq_open": 1000, "policyqa": 300, "popqa": 300,
    "squad": 900, "strategyqa_steps": 400, "tatqa": 500, "triviaqa": 900, "webquestions": 500,
    "clinc150": 1800, "dolly": 1400, "gsm8k": 300, "mbpp": 300,
    "ms_chitchat": 2000, "self_instruct": 423, "canard": 1200, "qrecc": 1000,
}  # fmt: skip

_PRONOUN = re.compile(r"\b(he|she|they|it|his|her|their|its|him|them)\b", re.IGNORECASE)
_NAME = re.compile(r"\s[A-Z]")
_LOOK_UPS = {"direct": 0, "retrieve": 1, "decompose": 2}


@dataclass(frozen=True)
class Example:
    """A message and its targets. A head whose target is None learns nothing from it."""

    text: str
    route: str | None = None
    look_ups: int | None = None
    at_least: bool = False  # look_ups is only a lower bound
    ambiguous: bool | None = None
    foreign: bool | None = False
    several_topics: bool | None = None


def own_messages() -> tuple[list[Example], list[Example]]:
    """Return the project's messages, as training and validation sets."""
    rows = [row for path in sorted(MESSAGES.glob("*.jsonl")) for row in _read(path)]
    return (
        [_example(row) for row in rows if row["domain"] not in VALIDATION_DOMAINS],
        [_example(row) for row in rows if row["domain"] in VALIDATION_DOMAINS],
    )


def public_messages(folder: Path, rng: random.Random, times: int = 1) -> list[Example]:
    """Take from each source up to its cap, or `times` that."""
    examples = []
    for source, cap in PUBLIC_CAPS.items():
        usable = [found for row in _read(folder / f"{source}.jsonl") for found in _public(row)]
        examples += rng.sample(usable, min(cap * times, len(usable)))
    return examples


def _public(row: dict[str, Any]) -> Iterator[Example]:
    kind = row.get("kind") or ""
    # These are labelled direct, but are often factual, or commands, or about an unnamed "it".
    if row["route"] is None or kind.startswith(("brainstorming", "meta/")):
        return
    if kind == "chitchat" and heuristic_ambiguity(row["text"]):
        return
    if "history" not in row:
        yield _example(row)
    elif _PRONOUN.search(row["text"]) and not _NAME.search(row["text"]):
        # Without its history such a follow-up is unclear, and its rewrite is the clear twin.
        yield _example({"text": row["text"], "route": "clarify", "resolved": "retrieve"})
        if not _PRONOUN.search(row["rewrite"]):
            yield _example({"text": row["rewrite"], "route": "retrieve"})
    else:
        yield Example(row["text"], look_ups=1)


def _example(row: dict[str, Any]) -> Example:
    if row.get("lang", "en") != "en":
        return Example(row["text"], foreign=True)
    route = row["route"]
    if "history" in row:  # its route holds only given that history, so it teaches depth alone
        look_ups = _LOOK_UPS.get(route)
        return Example(row["text"], None, look_ups, at_least=look_ups == 2)
    # An unclear message still has a depth, which decides its route once history settles it.
    settled = row.get("resolved", "retrieve" if row.get("why") == "senses" else None)
    look_ups = _LOOK_UPS.get(settled if route == "clarify" else route)
    hops = row.get("hops") or 0
    if route == "decompose" and hops >= 2:
        return Example(row["text"], route, hops, ambiguous=False)
    example = Example(row["text"], route, look_ups, look_ups == 2, route == "clarify")
    return example if route == "decompose" else replace(example, several_topics=False)


def _read(path: Path) -> list[dict[str, Any]]:
    """Read the rows of a file, less any that the test suite holds as a case."""
    cases = {_words(row["text"]) for row in _rows(CASES)}
    return [row for row in _rows(path) if _words(row["text"]) not in cases]


def _rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))
