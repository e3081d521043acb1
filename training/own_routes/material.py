"""The applications and messages that the judgement is learnt from."""

import json
import random
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from lag_router._own_routes.route import Route

HERE = Path(__file__).parent
# Of the routing model's messages, the files in plain English with no history.
_GENERAL = ("chats", "customers", "general", "knowledge", "offices", "support", "tasks", "unclear")
_QUESTION = re.compile(r"(?i)(wh|how|is|are|do|can)(?!.*\b(i|my|me|im|we|our|us)\b)")


class Message(NamedTuple):
    text: str
    kind: str = ""
    own: str | None = None
    plain: bool = False  # it is worded plainly, where the rest avoid the examples' words


class Application(NamedTuple):
    routes: dict[Route, str]  # each is a "request" or a "subject"
    messages: list[Message]
    is_english: bool = True

    def labelled(self) -> list[Message]:
        """All its texts, with their kinds."""
        examples = [Message(text, kind) for r, kind in self.routes.items() for text in r.examples]
        return [*self.messages, *examples]

    def thinned(self, rng: random.Random) -> "Application":
        """With fewer routes and examples, and maybe a bare name for a description, as many have."""
        kept, examples = rng.sample(list(self.routes), rng.choice([1, 2])), rng.choice([1, 2, 3, 5])
        routes = {}
        for route in kept:
            description = rng.choice([route.description, route.name.replace("_", " ")])
            routes[Route(route.name, description, route.examples[:examples])] = self.routes[route]
        return self._replace(routes=routes)


def read_rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_applications(path: Path) -> list[Application]:
    return [
        Application(
            {
                Route(r["name"], r["description"], r["examples"]): r.get("kind")
                for r in row["routes"]
            },
            [Message(**message) for message in row["messages"]],
            "lang" not in row,
        )
        for row in read_rows(path)
    ]


def read_messages(name: str) -> list[Message]:
    return [Message(**row) for row in read_rows(HERE / name)]


@cache
def general_rows() -> list[dict[str, Any]]:
    """Short messages from many other settings, shuffled."""
    rows = [row for name in _GENERAL for row in read_rows(HERE.parent / f"messages/{name}.jsonl")]
    rows = [r for r in rows if len(r["text"]) < 120 and not r.keys() & {"lang", "history"}]
    return random.Random(0).sample(rows, len(rows))


def general_kinds(rows: list[dict[str, Any]]) -> list[Message]:
    """Those whose route tells their kind. A look-up in the first person may be a request."""
    kinds = {"retrieve": "look_up", "direct": "chat", "clarify": "vague"}
    return [
        Message(row["text"], kinds[row["route"]])
        for row in rows
        if row["route"] in ("direct", "clarify")
        or (row["route"] == "retrieve" and _QUESTION.match(row["text"]))
    ]
