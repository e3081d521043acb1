"""Builds the messages for the LLM. Nothing is a template, so a user's braces stay braces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lag_router._config.sections import Budget
from lag_router._english.llm_replies import subjects_of
from lag_router._errors import InputError
from lag_router._llm import as_parts
from lag_router._reasoning.answer import Passage
from lag_router._reasoning.citations import quoted
from lag_router._reasoning.default_prompts import DEFAULT_PROMPTS
from lag_router._reasoning.envelope import fit_history, listing
from lag_router._reasoning.plan import make_plan, normalised
from lag_router._reasoning.replies import items_in
from lag_router._routing.conversation import Turn
from lag_router._text import clip

Messages = list[dict[str, Any]]
Overrides = Mapping[str, str | Sequence[Mapping[str, str]]]


@dataclass(frozen=True)
class Prompts:
    openings: Mapping[str, Messages]  # each prompt's instruction and examples
    budget: Budget

    def build(self, name: str, last: Any, history: Sequence[Turn] = (), *more: str) -> Messages:
        """Every prompt is put together here. `more` follows the instruction."""
        instruction, *examples = map(dict, self.openings[name])
        instruction["content"] += "".join(f"\n\n{text}" for text in more if text)
        earlier = ({"role": turn.role, "content": turn.text} for turn in history)
        return _by_turns([instruction, *examples, *earlier, {"role": "user", "content": last}])

    def about(self, name: str, question: str, passages: Sequence[Passage] = ()) -> Messages:
        return self.build(name, self.question(question, passages))

    def rewrite(self, history: Sequence[Turn], text: str) -> Messages:
        turns = fit_history(history, self.budget.history)
        dialogue = "\n".join(f"{turn.role.title()}: {quoted(turn.text)}" for turn in turns)
        return self.build("rewrite", f"{dialogue}\n\nLast message: {text}")

    def question(self, question: str, passages: Sequence[Passage], *notes: str) -> str:
        texts = [passage.text for passage in passages]
        blocks = [listing("Passages", texts, "[{}]", self.budget.passages)] if texts else []
        return "\n\n".join([*blocks, *notes, f"Question: {clip(question, self.budget.message)}"])

    def is_overridden(self, name: str) -> bool:
        return self.openings[name] != DEFAULT_PROMPTS[name]

    def instruction(self, name: str) -> str:
        return str(self.openings[name][0]["content"])

    def example_steps(self, question: str) -> set[str]:
        """The steps that a model may merely have echoed, unless the question is about them too."""
        turns = [turn["content"] for turn in self.openings["plan"] if turn["role"] == "assistant"]
        tasks = [task for turn in turns for task in make_plan(items_in(turn), "", (), level=1)]
        asked = subjects_of(question)
        # "Who runs that team?" could belong to any plan. It is dropped only with the step it needs.
        steps = [task.question for task in tasks if not task.waits_for]
        return {normalised(step) for step in steps if not subjects_of(step) <= asked}


def openings_with(overrides: Overrides | None) -> dict[str, Messages]:
    """An override is a new instruction, or a list of turns that replaces the examples too."""
    if not isinstance(overrides, Mapping | None):
        raise InputError(f"prompts= takes a dict, not {type(overrides).__name__}.")
    openings = dict(DEFAULT_PROMPTS)
    for name, prompt in (overrides or {}).items():
        if name not in DEFAULT_PROMPTS:
            raise InputError(f"There is no prompt {name!r}. Use {', '.join(DEFAULT_PROMPTS)}.")
        if isinstance(prompt, str):
            prompt = [{"role": "system", "content": prompt}, *DEFAULT_PROMPTS[name][1:]]
        if not (isinstance(prompt, list | tuple) and prompt and all(map(_is_turn, prompt))):
            raise InputError(
                f"The {name} prompt should be a str, or a list of dicts with role and content."
            )
        openings[name] = [dict(turn) for turn in prompt]
    return openings


def with_system_prompt(prompt: Messages, text: str) -> Messages:
    """For a framework whose LLM carries a system prompt of its own."""
    return _by_turns([*prompt, {"role": "system", "content": text}])


def _by_turns(prompt: Messages) -> Messages:
    """Strict chat templates take one system turn, then the user first, then each side by turns."""
    turns: Messages = []
    for turn in sorted(prompt, key=lambda turn: turn["role"] != "system"):
        before = turns[-1]["role"] if turns else None
        if turn["role"] == before:
            turn = {**turn, "content": _joined(turns.pop()["content"], turn["content"])}
        elif turn["role"] == "assistant" and before != "user":
            turns.append({"role": "user", "content": "…"})
        turns.append(turn)
    return turns


def _joined(earlier: str, later: Any) -> Any:
    """Only the last turn of a prompt has attachments, and they follow its text."""
    text, *attachments = as_parts(later)
    joined = f"{earlier}\n\n{text['text']}".lstrip()
    return [*as_parts(joined), *attachments] if attachments else joined


def _is_turn(turn: Any) -> bool:
    return isinstance(turn, Mapping) and all(
        isinstance(turn.get(key), str) for key in ("role", "content")
    )
