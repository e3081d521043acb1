"""Applications: each is a few sources, with questions whose right source is known.

dev.json is for tuning and test.json for reporting. The descriptions, and the questions that stand
in those files, are model-written and model-labelled. They were fixed before any tuning.
"""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.figures import Row, read_rows
from lag_router import Source

EXAMPLES = 5
_QUESTIONS_A_CORPUS = 25
_OFF_TOPIC = 100


class Question(NamedTuple):
    text: str
    source: str
    history: list[Row] | None = None


class Application(NamedTuple):
    setting: str
    sources: list[Source]
    questions: list[Question]
    follow_ups: list[Question]
    off_topic: list[str]  # general knowledge


def applications(split: str, data: Path, seed: int = 0) -> list[Application]:
    written = json.loads(Path(__file__).with_name(f"{split}.json").read_text("utf-8"))
    trivia = [row["text"] for row in read_rows(data / f"{written['off_topic']}.jsonl")]
    off_topic = random.Random(0).sample(trivia, _OFF_TOPIC)
    found = []
    for each in written["applications"]:
        application = Application(each["setting"], [], [], [], off_topic)
        for entry in each["sources"]:
            name = entry["name"]
            entry = entry | _from_corpus(entry, data, seed) if "file" in entry else entry
            application.sources.append(Source(name, entry["description"], entry["examples"]))
            application.questions.extend(Question(text, name) for text in entry["questions"])
            application.follow_ups.extend(
                Question(row["text"], name, row["history"]) for row in entry.get("follow_ups", ())
            )
        found.append(application)
    return found


def _from_corpus(entry: dict[str, Any], data: Path, seed: int) -> dict[str, Any]:
    """The examples are drawn at random, like the questions, and are not asked."""
    rows = [
        row
        for row in read_rows(data / f"{entry['file']}.jsonl")
        if row["route"] in ("retrieve", "decompose")
        and (row.get("domain") or row.get("kind", "")).startswith(entry.get("where", ""))
    ]
    random.Random(seed).shuffle(rows)
    texts = list({row["text"]: None for row in rows if not row.get("history")})
    return {
        "examples": texts[:EXAMPLES],
        "questions": texts[EXAMPLES:][:_QUESTIONS_A_CORPUS],
        "follow_ups": [row for row in rows if row.get("history")][:_QUESTIONS_A_CORPUS],
    }
