"""Builds the messages for the LLM. Nothing is a template, so a user's braces stay braces."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from lag_router._config.sections import Budget
from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer, Passage
from lag_router._reasoning.budget import fit_history, fit_passages
from lag_router._reasoning.context import Context
from lag_router._reasoning.envelope import Envelope
from lag_router._reasoning.plan import gist, make_plan
from lag_router._reasoning.plan_text import items_in
from lag_router._reasoning.wording import DEFAULT_PROMPTS, REFERENCE_ONLY
from lag_router._routing.conversation import Conversation, Turn
from lag_router._text import clip

Messages = list[dict[str, Any]]
Overrides = Mapping[str, str | Sequence[Mapping[str, str]]]

_NOTES_COUNT = "Live data and memory count as passages, but have no number."


class Prompts:
    """An override is a new instruction, or a list of turns that replaces the examples too."""

    def __init__(self, overrides: Overrides | None, budget: Budget) -> None:
        self._budget = budget
        self._prompts: dict[str, Messages] = dict(DEFAULT_PROMPTS)
        if not isinstance(overrides, Mapping | None):
            raise InputError(f"prompts= takes a dict, not {type(overrides).__name__}.")
        for name, prompt in (overrides or {}).items():
            if name not in DEFAULT_PROMPTS:
                raise InputError(f"There is no prompt {name!r}. Use {', '.join(DEFAULT_PROMPTS)}.")
            if isinstance(prompt, str):
                prompt = [{"role": "system", "content": prompt}, *DEFAULT_PROMPTS[name][1:]]
            if not (isinstance(prompt, list | tuple) and prompt and all(map(_is_turn, prompt))):
                raise InputError(
                    f"The {name} prompt should be a str, or a list of dicts with role and content."
                )
            self._prompts[name] = [dict(turn) for turn in prompt]

    def under(self, budget: Budget) -> "Prompts":
        changed = copy(self)
        changed._budget = budget
        return changed

    def instruction(self, name: str) -> str:
        return str(self._prompts[name][0]["content"])

    def example_steps(self, question: str) -> set[str]:
        """The steps that a model may merely have echoed, unless the question is about them too."""
        turns = [turn["content"] for turn in self._prompts["plan"] if turn["role"] == "assistant"]
        tasks = [task for turn in turns for task in make_plan(items_in(turn), "", (), level=1)]
        asked = _subjects(question)
        # "Who runs that team?" could belong to any plan. It is dropped only with the step it needs.
        steps = [task.question for task in tasks if not task.waits_for]
        return {gist(step) for step in steps if not _subjects(step) <= asked}

    def about(self, name: str, question: str, passages: Sequence[Passage] = ()) -> Messages:
        return self._ending_in(name, self._question(question, passages))

    def rewrite(self, conversation: Conversation, text: str) -> Messages:
        turns = fit_history(conversation.history, self._budget.history)
        dialogue = "\n".join(f"{turn.role.title()}: {turn.text}" for turn in turns)
        return self._ending_in("rewrite", f"{dialogue}\n\nLast message: {text}")

    def final(
        self, name: str, conversation: Conversation, question: str, found: Answer
    ) -> Messages:
        """The prompt for what the user sees: their own system turns, history and attachments."""
        text = conversation.text
        if found.sources:
            text = self._question(text, found.sources, _progress(text, question, found))
        opening = self._opening(name, clip(_system_turns(conversation), self._budget.history))
        history = fit_history(conversation.history, self._budget.history)
        return [*opening, *_dialogue(conversation, history, text)]

    def enveloped(
        self,
        name: str,
        conversation: Conversation,
        question: str,
        found: Answer,
        context: Context,
        envelope: Envelope,
    ) -> Messages:
        """The same with its context, whose parts all come before the history."""
        for turn in self._prompts[name]:
            envelope.reserve(turn["content"])
        has_evidence = found.sources or context.live or context.memory
        text = f"Question: {conversation.text}" if has_evidence else conversation.text
        least = envelope.reserve_some_of(text)
        facts = envelope.take(context.facts)
        if name == "answer" and (context.live or context.memory):
            facts = f"{facts} {envelope.take(_NOTES_COUNT, share=0.5)}"
        elif name == "direct" and has_evidence:
            facts = f"{facts} {envelope.take(REFERENCE_ONLY, share=0.5)}"
        system = envelope.take(_system_turns(conversation), share=0.5)
        text = envelope.extend(least, text, share=0.5 if has_evidence else 0.99)
        if found.sources:
            progress = _progress(conversation.text, question, found)
            said = "\n\n".join(clip(each, 2 * self._budget.query) for each in progress)
            text = f"{envelope.take(said, share=0.25)}\n\n{text}".lstrip()

        searched = [] if context.pinned else [passage.text for passage in found.sources]
        blocks = "\n\n".join(envelope.blocks(context, searched))
        history = envelope.history(conversation.history, context)
        # Some models refuse two of the user's turns in a row, so the blocks share the first.
        if blocks and not history:
            text = f"{blocks}\n\n{text}"
        elif blocks and history[0].role == "user":
            history[0] = Turn("user", f"{blocks}\n\n{history[0].text}")
        elif blocks:
            history.insert(0, Turn("user", blocks))
        return [*self._opening(name, system, facts), *_dialogue(conversation, history, text)]

    def _opening(self, name: str, *more: str) -> Messages:
        instruction, *examples = (dict(turn) for turn in self._prompts[name])
        instruction["content"] += "".join(f"\n\n{text}" for text in more if text)
        return [instruction, *examples]

    def _question(
        self, question: str, passages: Sequence[Passage], context: Sequence[str] = ()
    ) -> str:
        texts = fit_passages([passage.text for passage in passages], self._budget.passages)
        numbered = "\n\n".join(f"[{number}] {text}" for number, text in enumerate(texts, 1))
        blocks = [f"Passages:\n{numbered}"] if texts else []
        blocks += [clip(block, 2 * self._budget.query) for block in context]
        return "\n\n".join([*blocks, f"Question: {clip(question, self._budget.message)}"])

    def _ending_in(self, name: str, content: str) -> Messages:
        return [*map(dict, self._prompts[name]), {"role": "user", "content": content}]


def _progress(text: str, question: str, found: Answer) -> list[str]:
    notes = [f"- {step.question} {step.answer or '(not found)'}" for step in found.steps]
    progress = ["Found so far:\n" + "\n".join(notes)] if notes else []
    if found.partial:
        progress.append("The search stopped early. Say what is still missing.")
    if question != text:
        progress.append(f"In context, the question means: {question}")
    return progress


def _system_turns(conversation: Conversation) -> str:
    return "\n\n".join(turn.text for turn in conversation.history if turn.role == "system")


def _dialogue(conversation: Conversation, history: Sequence[Turn], text: str) -> Messages:
    # "What does it say?" may come a turn after its picture.
    attachments = conversation.message.attachments or (
        conversation.previous.message.attachments if conversation.previous else ()
    )
    content = [{"type": "text", "text": text}, *attachments] if attachments else text
    earlier = ({"role": turn.role, "content": turn.text} for turn in history)
    return [*earlier, {"role": "user", "content": content}]


def _subjects(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower())) - {"what", "when", "where", "which", "does"}


def _is_turn(turn: Any) -> bool:
    return isinstance(turn, Mapping) and all(
        isinstance(turn.get(key), str) for key in ("role", "content")
    )
