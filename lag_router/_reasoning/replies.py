"""Reads what an LLM wrote, as models really write: a line, a step's answer or a plan."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json

from lag_router._english import llm_replies as english
from lag_router._english.llm_replies import QUESTION_MARKS
from lag_router._reasoning.citations import without_citations
from lag_router._thinking import without_thinking

_MAX_PLAN_CHARACTERS = 20_000
_MAX_ITEMS = 200
_MAX_ITEM_CHARACTERS = 1000
_MAX_ANSWER_CHARACTERS = 300

_BULLET = re.compile(r"[-*•+]\s+")
_JSON_START = re.compile(r'\[\s*["{]|\{\s*"')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*"?)|,\s*(?=[]}])')


class Item(NamedTuple):
    number: int  # what "#n" calls it
    text: str


def lines_in(reply: str) -> list[str]:
    """Without labels, and without what only leads in: "Here it is:", "Sure!" or a code fence."""
    lines = (english.LABEL.sub("", line.strip(" *")).strip(" *") for line in reply.splitlines())
    return [line for line in lines if _says_something(line) and not english.LEAD_IN.fullmatch(line)]


def step_answer(reply: str) -> str | None:
    first = next(iter(lines_in(reply)), "")  # small models go on to explain themselves
    answer = without_citations(first[:_MAX_ANSWER_CHARACTERS]).strip()
    return None if english.DOES_NOT_SAY.match(answer) else answer.removesuffix(".") or None


def items_in(plan: Any) -> list[Item]:
    """A plan is an LLM's text, or a planner's list."""
    if isinstance(plan, str):
        return _from_text(without_thinking(plan)[:_MAX_PLAN_CHARACTERS])
    if not isinstance(plan, Iterable):
        return []
    lines = [line if isinstance(line, str) else "" for line in islice(plan, _MAX_ITEMS)]
    marked = [bool(english.NUMBERED.match(line) or _BULLET.match(line)) for line in lines if line]
    if sum(marked) > 1 or all(marked):  # it is an LLM's text, split into lines
        return items_in("\n".join(lines))
    return _in_order(lines)


def _from_text(text: str) -> list[Item]:
    text = english.OWN_ANSWERS.split(text)[0] or text
    lines = [line.replace("**", "").strip() for line in text.splitlines()]
    numbered = [
        Item(int(found[1]), _tidy(line[found.end() :]))
        for line in lines
        if (found := english.NUMBERED.match(line))
    ]
    numbered = [item for item in numbered if _says_something(item.text)]
    if len({item.number for item in numbered}) == 1:  # Markdown lets every item be "1."
        numbered = _in_order([item.text for item in numbered])
    bullets = [_tidy(line[found.end() :]) for line in lines if (found := _BULLET.match(line))]
    asked = (
        line for line in lines if line.endswith(QUESTION_MARKS) and not english.REMARK.match(line)
    )
    bare = _in_order(map(_tidy, asked))

    # Take the most explicit form, but questions before notes and headings that look like steps.
    forms = [_in_order(_json_strings(text)), numbered, _in_order(filter(_says_something, bullets))]
    asking = [form for form in forms if any(item.text.endswith(QUESTION_MARKS) for item in form)]
    ranked = [*asking, bare, *forms] if len(bare) > 1 else [*asking, *forms, bare]
    return next(filter(None, ranked), [])[:_MAX_ITEMS]


def _json_strings(text: str) -> Iterator[str]:
    if start := _JSON_START.search(text):
        source = _TRAILING_COMMA.sub(lambda found: found[1] or "", text[start.start() :])
        try:
            # A string that was cut off is left out.
            parsed = from_json(
                source.partition("```")[0].encode(errors="replace"), allow_partial=True
            )
        except ValueError:
            return
        yield from _questions(parsed)


def _questions(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield _tidy(value[found.end() :] if (found := english.NUMBERED.match(value)) else value)
    elif isinstance(value, list):
        for item in value:
            yield from _questions(item)
    elif isinstance(value, Mapping):
        lists = [item for item in value.values() if isinstance(item, list) and _has_words(item)]
        named = [value[key] for key in english.QUESTION_KEYS if isinstance(value.get(key), str)]
        asked = [
            item
            for item in value.values()
            if isinstance(item, str) and item.endswith(QUESTION_MARKS)
        ]
        yield from _questions(lists[:1] or named[:1] or asked)


def _has_words(items: list[Any]) -> bool:
    """Tells a list of steps from a step's own list of ids or tags."""
    return any(" " in question for question in _questions(items))


def _in_order(texts: Iterable[str]) -> list[Item]:
    items = (Item(n, text.strip()[:_MAX_ITEM_CHARACTERS]) for n, text in enumerate(texts, 1))
    return [item for item in items if item.text]


def _tidy(text: str) -> str:
    text = english.OWN_ANSWER.sub("", text[:_MAX_ITEM_CHARACTERS]).strip()
    return text[1:-1] if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def _says_something(text: str) -> bool:
    return any(map(str.isalnum, text)) and not text.endswith(":")
