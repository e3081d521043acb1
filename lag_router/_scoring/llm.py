"""Asking an LLM for one word, and the depth provider that is built on that."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from typing import Any

from lag_router._calls import awaited
from lag_router._errors import InputError
from lag_router._llm import LLMCall, llama_index_piece, noted
from lag_router._text import clip

_MAX_PIECES = 20_000
_CHARACTERS = 2000
_COUNT = re.compile(r"\W*(?:(?:answer|searches|look-?ups)\W+)?(\d{1,2})(?![.,]?\d)", re.IGNORECASE)
_DEPTH_PROMPT = (
    "Count the separate searches of documents that are needed to answer the message. It is 0 if "
    "nothing has to be looked up. Don't answer the message. Reply with one digit, from 0 to 4."
)
_DEPTH_EXAMPLES = (
    ("When does Tarn Gallery open?", "1"),
    ("Make this shorter: we regret to say that we are closed today.", "0"),
    ("Where was the designer of the Harlow Viaduct born?", "2"),
    ("How do I reset my badge PIN?", "1"),
    ("Write a limerick about rain.", "0"),
    ("Compare the prices of the Basic, Plus and Team plans.", "3"),
    ("Who is older, Edda Roon or Piet Maalouf?", "2"),
)


class UnreadableReplyError(ValueError):
    """The LLM did not reply in the form that it was asked for."""


@dataclass(frozen=True)
class LLMDepth:
    """Depth as an LLM counts it. `llm` is a function, or either framework's chat model."""

    llm: Any

    def __post_init__(self) -> None:
        check_llm("LLMDepth", self.llm)

    def __call__(self, message: str) -> float:
        asked = clip(message, _CHARACTERS)
        count = _COUNT.match(reply_to(self.llm, _DEPTH_PROMPT, _DEPTH_EXAMPLES, asked))
        if count is None:
            raise UnreadableReplyError("The LLM's reply does not start with a number.")
        return min(float(count[1]), 4.0)


def check_llm(name: str, llm: Any) -> None:
    if not (callable(llm) or hasattr(llm, "invoke") or hasattr(llm, "stream_chat")):
        raise InputError(
            f"{name} takes a function from chat messages to a str, or either framework's chat "
            f"model, not {type(llm).__name__}."
        )


def reply_to(llm: Any, instruction: str, examples: Sequence[tuple[str, str]], text: str) -> str:
    messages = [{"role": "system", "content": instruction}]
    for asked, replied in examples:
        messages.append({"role": "user", "content": f"Message: {asked}"})
        messages.append({"role": "assistant", "content": replied})
    messages.append({"role": "user", "content": f"Message: {text}"})

    call = noted(LLMCall(messages))
    # The core can't import the frameworks, so it knows their models by their methods.
    if hasattr(llm, "invoke"):
        # Without the tag, LangGraph would stream the reply to the user.
        reply = llm.invoke(messages, {"tags": ["nostream"]})
    elif hasattr(llm, "stream_chat"):
        reply = llama_index_piece(llm.chat(_for_llama_index(messages)))
    else:
        reply = awaited(llm(messages))
    if isinstance(reply, AsyncIterator):
        reply = awaited(_listed(reply))
    try:
        return call.read(list(islice(reply, _MAX_PIECES)) if isinstance(reply, Iterator) else reply)
    except InputError as error:
        raise UnreadableReplyError(error) from None


def _for_llama_index(messages: list[dict[str, str]]) -> list[Any]:
    message = import_module("llama_index.core.llms").ChatMessage
    return [message(**turn) for turn in messages]


async def _listed(pieces: AsyncIterator[Any]) -> list[Any]:
    kept = []
    async for piece in pieces:
        kept.append(piece)
        if len(kept) == _MAX_PIECES:
            break
    return kept
