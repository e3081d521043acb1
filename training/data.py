"""Labelled messages, read from disk."""

import hashlib
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from lag_router import heuristic_ambiguity

MESSAGES, LABELS = Path(__file__).parent / "messages", Path(__file__).parent / "labels"
CASES = sorted((Path(__file__).parents[1] / "tests" / "data").glob("*cases.jsonl"))

# Whole domains are held back, so that thresholds are set on traffic that the model has not seen.
VALIDATION_DOMAINS = set((MESSAGES / "held_back.txt").read_text("utf-8").splitlines())

LANGUAGES = ("en", "es", "de", "fr", "pt", "it", "nl", "ru", "zh", "ja", "ko", "ar", "hi")

# Rows taken from each public source. A source has one style and mostly one route, so none may
# dominate. ambignq and in3 are left out: their "ambiguous" is a far lower bar than ours.
# So is hwu64_general, whose rows presume an earlier turn.
PUBLIC_CAPS = {
    "2wiki": 700, "fanoutqa": 400, "hotpotqa": 1500, "morehopqa": 60, "mquake": 400,
    "multihop_rag": 80, "musique": 1400, "strategyqa": 400, "docugami_sec10q": 100,
    "askubuntu_webapps": 251, "banking77": 900, "delucionqa": 400, "emanual": 300,
    "fanoutqa_steps": 300, "musique_steps": 300, "nq_open": 1000, "policyqa": 200, "popqa": 200,
    "squad": 1200, "strategyqa_steps": 400, "tatqa": 500, "triviaqa": 1400, "webquestions": 400,
    "clinc150": 1400, "dolly": 700, "gsm8k": 150, "mbpp": 200, "ms_chitchat": 2400,
    "self_instruct": 250, "canard": 1200, "qrecc": 1400, "camrest_gecor": 300, "dstc11": 200,
    "crosswoz": 100, "jemhopqa": 400, "jsquad": 400, "rubq": 300,
}  # fmt: skip
PEOPLE = ("oasst1", "arena_hard")  # published with no labels: ours are in labels/

_PRONOUN = re.compile(r"\b(he|she|they|it|his|her|their|its|him|them)\b", re.IGNORECASE)
_NAME = re.compile(r"\s[A-Z]")
_LOOK_UPS = {"direct": 0, "retrieve": 1, "decompose": 2}
_GRAMMAR = frozenset(
    """a an the of in on at to for from with by about and or is are was were be do does did has
    have had what which who when where why how i my me we our you your it its this that s can
    should would other besides aside any there""".split()  # noqa: SIM905
)

Turns = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Example:
    """A message and its targets. A head whose target is None learns nothing from it."""

    text: str
    route: str | None = None
    look_ups: int | None = None
    at_least: bool = False  # look_ups is only a lower bound
    ambiguous: bool | None = None
    several_topics: bool | None = None
    difficult: bool | None = None
    language: str = "en"
    source: str = ""

    history: Turns = ()
    relation: str | None = "none"  # or follow_up, clarified, accepted_offer
    needs: tuple[str, ...] | None = ()  # the pieces of the history that belong in the query
    unclear_alone: bool = False

    @property
    def weight(self) -> float:
        """In validation, where people's own messages are few and are most like real traffic."""
        return 4.0 if self.source in PEOPLE else 1.0


class Split(NamedTuple):
    training: list[Example]
    validation: list[Example]


def own_messages() -> Split:
    split = Split([], [])
    for path in sorted(MESSAGES.glob("*.jsonl")):
        for row in _read(path):
            split[row["domain"] in VALIDATION_DOMAINS].append(_example(row, path.stem))
    return split


def peoples_messages(folder: Path) -> Split:
    split = Split([], [])
    for source in PEOPLE:
        labels = {row["sha256"]: row for row in _rows(LABELS / f"{source}.jsonl")}
        for row in _read(folder / f"{source}.jsonl"):
            if label := labels.get(hashlib.sha256(row["text"].encode()).hexdigest()[:16]):
                split[_is_held_back(row, one_in=4)].append(_example(row | label, source))
    return split


def public_messages(folder: Path) -> Split:
    split = Split([], [])
    for source in PUBLIC_CAPS:
        for row in _read(folder / f"{source}.jsonl"):
            split[_is_held_back(row, one_in=12)].extend(_public(row, source))
    return split


def draw(public: list[Example], share: float, rng: random.Random) -> list[Example]:
    """Take from each public source that share of its cap."""
    drawn = []
    for source, cap in PUBLIC_CAPS.items():
        usable = [example for example in public if example.source == source]
        drawn += rng.sample(usable, min(round(cap * share), len(usable)))
    return drawn


def content_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _words(text) if word not in _GRAMMAR)


def has_pronoun(text: str) -> bool:
    return bool(_PRONOUN.search(text))


def _is_held_back(row: dict[str, Any], one_in: int) -> bool:
    return crc32(str(row.get("group") or row["text"]).encode()) % one_in == 0


def _public(row: dict[str, Any], source: str) -> Iterator[Example]:
    kind = row.get("kind") or ""
    # These are labelled direct, but are often factual, or commands, or about an unnamed "it".
    if row["route"] is None or kind.startswith(("brainstorming", "meta/")):
        return
    if kind == "chitchat" and heuristic_ambiguity(row["text"]):
        return
    if source == "dstc11" and row["route"] == "decompose":  # noisy
        return
    if "history" in row and "rewrite" in row and row["route"] == "retrieve":
        said = {word for turn in row["history"] for word in _words(turn["content"])}
        added = set(content_words(row["rewrite"])) - set(_words(row["text"]))
        if needs := sorted(added & said):
            is_loose = has_pronoun(row["text"]) and not _NAME.search(row["text"])
            alone = "clarify" if is_loose and source != "camrest_gecor" else None
            row = row | {"relation": "follow_up", "needs": needs, "alone": alone}
    yield _example(row, source)


def _example(row: dict[str, Any], source: str) -> Example:
    route, hops = row.get("route"), row.get("hops") or 0
    # An unclear message still has a depth, which decides its route once an attachment settles it.
    settled = row.get("resolved", "retrieve" if row.get("why") == "senses" else None)
    look_ups = _LOOK_UPS.get(settled if route == "clarify" else route)
    is_counted = route == "decompose" and hops >= 2
    example = Example(
        row["text"],
        route,
        look_ups=hops if is_counted else look_ups,
        at_least=look_ups == 2 and not is_counted,
        ambiguous=route and route == "clarify",
        several_topics=None if route in ("decompose", None) else False,
        difficult=row["model"] == "capable" if "model" in row else None,
        language=row.get("lang", "en"),
        source=source,
    )
    if not row.get("history"):
        return example
    # A public set's system turns are the title of the page that its conversation is about.
    roles = {"assistant": "assistant"}
    history = tuple((roles.get(t["role"], "user"), t["content"]) for t in row["history"])
    if "relation" not in row:
        return replace(example, history=history, relation=None, needs=None)
    needs = tuple(row.get("needs", ())) if route in ("retrieve", "decompose") else None
    relation = None if route == "clarify" else row["relation"] or "none"
    return replace(
        example,
        history=history,
        relation=relation,
        needs=needs,
        unclear_alone=row.get("alone") == "clarify",
    )


def _read(path: Path) -> list[dict[str, Any]]:
    """Read the rows of a file, less any that the test suite holds as a case."""
    return [row for row in _rows(path) if _words(row["text"]) not in _cases()]


@cache
def _cases() -> set[tuple[str, ...]]:
    return {_words(row["text"]) for path in CASES for row in _rows(path)}


def _rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))
