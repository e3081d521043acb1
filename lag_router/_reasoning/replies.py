"""Reading what an LLM or a retriever gave back."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from lag_router._errors import InputError
from lag_router._reasoning.answer import Passage

MAX_PASSAGES = 200  # from one search
_MAX_ANSWER_CHARACTERS = 300

_LABEL = re.compile(r"^(?:answer|question|standalone question|rewritten)\s*:\s*", re.IGNORECASE)
# "None of the pumps" and "nonexempt" are answers, so only whole statements of ignorance count.
_DOES_NOT_SAY = re.compile(
    r"""(?:the\ answer\ is\ )?(?:unknown|n/a)(?:\W*$|[.,:;]) | .*\b(?-i:UNKNOWN)\b
      | not\ (?:mentioned|stated|specified|provided|found)\W*$
      | (?:sorry,?\ )?i\ (?:do\ ?n['’o]t\ know|can(?:no|['’])t\ (?:determine|find|tell|answer))
      | (?:there\ is\ )?(?:no|not\ enough)\ (?:information|mention)\b
      | .{0,40}\b(?:passages?|text|context|documents?)\ (?:provided\ )?do(?:es)?\ ?n['’o]t
        \ (?:say|state|mention|specify|provide|contain|give|include|answer)
      | .{0,120}\bnot\ (?:\w+\ ){1,2}in\ the\ (?:\w+\ )?(?:passages?|text|context)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CITATION = re.compile(r" ?\[\d{1,3}]")


def as_text(reply: Any) -> str:
    """A reply is a str, or the pieces of one. Clients stream None for a piece with no text."""
    pieces = reply if isinstance(reply, list) else [reply]
    for piece in pieces:
        if not isinstance(piece, str | None):
            raise InputError(
                f"The LLM returned {type(piece).__name__}. It should return a str, or yield them."
            )
    return "".join(filter(None, pieces))


def first_line(reply: str) -> str:
    """Small models go on to explain themselves, or begin with "Here it is:"."""
    lines = (_LABEL.sub("", line.strip(" *")).strip(" *") for line in reply.splitlines())
    return next((line for line in lines if line and not line.endswith(":")), "")


def step_answer(reply: str) -> str | None:
    answer = _CITATION.sub("", first_line(reply)[:_MAX_ANSWER_CHARACTERS]).strip()
    return None if _DOES_NOT_SAY.match(answer) else answer.removesuffix(".") or None


def as_passages(found: Any) -> tuple[Passage, ...]:
    if isinstance(found, Iterable) and not isinstance(found, str | bytes | Mapping):
        items = [Passage(p) if isinstance(p, str) else p for p in islice(found, MAX_PASSAGES)]
        if all(isinstance(item, Passage) for item in items):
            return tuple(items)
        found = next(item for item in items if not isinstance(item, Passage))
    raise InputError(
        f"The retriever gave {type(found).__name__}. It should return a list of "
        "Passage(text=..., id=...). For a framework's retriever, use LagChain or LagQueryEngine."
    )
