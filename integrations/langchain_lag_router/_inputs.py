"""Finds the message and its history in any of the shapes that LangChain passes around."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any

from langchain_core.load import Serializable
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from pydantic import BaseModel

from lag_router._kit import (
    MAX_TURNS,
    Content,
    Conversation,
    History,
    InputError,
    as_turn,
    command_in,
)

_MESSAGE_KEYS = ("question", "input", "query", "message", "messages")
_HISTORY_KEYS = ("chat_history", "history", "messages")
_ROLE_NAMES = ("human", "user", "ai", "assistant", "system", "developer", "tool", "function")


def read_input(value: Any, key: str | None = None) -> tuple[Content, History]:
    """The message is the last human one, so a tool's result keeps the route of its turn."""
    earlier: Any = ()
    if is_dataclass(value) or (
        isinstance(value, BaseModel) and not isinstance(value, Serializable)
    ):
        value = fields_of(value)
    if isinstance(value, Mapping) and not _is_message(value):
        key = key or _message_key(value)
        if key not in value:
            raise _unusable(f"a dict with the keys {list(value)} and no {key!r}")
        earlier = next((value[k] for k in _HISTORY_KEYS if k != key and value.get(k)), ())
        value = value[key]
    if isinstance(earlier, str):  # a transcript, as string memories keep it
        earlier = [AIMessage(earlier)]

    items = [*_as_list(earlier), *_as_list(value)]
    turns = _newest_first(items)
    for turn in turns:
        if turn["role"] == "user":
            history = list(islice(turns, MAX_TURNS + 1))[::-1]
            if next(turns, None):  # the oldest turn may be the system prompt, which must stay
                first = [*_newest_first(items[:1])][-1]
                history[:0] = [first, *_latest_command(items)]
            # Some applications put the question in the history too, before they route it.
            return turn["content"], history[:-1] if history[-1:] == [turn] else history
    raise _unusable("messages of which none is a human's")


def _latest_command(items: Sequence[Any]) -> list[dict[str, Any]]:
    """A /think holds until the next command, however long ago it was said."""
    for item in reversed(items):
        said = item.get("content") if isinstance(item, Mapping) else getattr(item, "content", item)
        if any(map(command_in, item if isinstance(item, tuple | list) else [said])):
            for turn in _newest_first([item]):
                if turn["role"] == "user" and command_in(turn["content"]):
                    return [turn]
    return []


def as_written(message: Content) -> str:
    return message if isinstance(message, str) else Conversation.read(message).text


def fields_of(state: Any) -> Mapping[str, Any]:
    """A graph's state may be a dict, a dataclass or a pydantic model."""
    if is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in fields(state)}
    return dict(state)


def _message_key(value: Mapping[str, Any]) -> str:
    known = [key for key in _MESSAGE_KEYS if value.get(key) is not None]
    candidates = known[:1] or [key for key in value if key not in _HISTORY_KEYS]
    if len(candidates) != 1:
        raise _unusable(f"a dict with the keys {list(value)}")
    return candidates[0]


def _is_message(value: Any) -> bool:
    """convert_to_messages would take a bare str or tuple apart."""
    if isinstance(value, Mapping):
        return "content" in value and ("role" in value or value.get("type") in _ROLE_NAMES)
    if isinstance(value, tuple | list):
        return len(value) == 2 and value[0] in _ROLE_NAMES
    return isinstance(value, str | BaseMessage)


def _as_list(value: Any) -> Sequence[Any]:
    if isinstance(value, PromptValue):
        return value.to_messages()
    if _is_message(value):
        return [value]
    if not isinstance(value, list | tuple):
        raise _unusable(type(value).__name__)
    if any(isinstance(item, dict) and "type" in item and not _is_message(item) for item in value):
        return [HumanMessage(list(value))]  # the content parts of one message
    return value


def _newest_first(items: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Convert lazily: only the end of a long history is ever read."""
    for item in reversed(items):
        is_exchange = isinstance(item, tuple | list) and not _is_message(item)  # (human, ai)
        try:
            found = list(zip(("human", "ai"), item, strict=True)) if is_exchange else [item]
            messages = convert_to_messages([each for each in found if each != ("ai", None)])
        except (ValueError, NotImplementedError):
            raise _unusable(f"a list with a {type(item).__name__} that is no message") from None
        yield from map(as_turn, reversed(messages))


def _unusable(got: str) -> InputError:
    return InputError(
        f"Found no message in the input: got {got}. Pass a str, a message, a list of messages or "
        f"(role, text) tuples, a PromptValue, or a dict with one of {', '.join(_MESSAGE_KEYS)}. "
        "Name any other key with key=."
    )
