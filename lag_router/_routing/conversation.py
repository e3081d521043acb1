"""A message and its history, checked and read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from lag_router._config import Config
from lag_router._errors import InputError, as_list
from lag_router._routing.framework_messages import as_turn
from lag_router._routing.hints import NO_HINTS, GivenHints, Hints, read_hints
from lag_router._scoring.wrappers import own_words
from lag_router._text import MAX_CHARACTERS, clip
from lag_router._thinking import without_thinking
from lag_router._types import Content, History, SearchIn

MAX_TURNS = 40
_MAX_WRAPPED = 100_000  # characters, since a context block can be far longer than a message

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_INVISIBLE = re.compile("[\\s\0\u200b-\u200f\u2060\ufeff]*")
_COMMAND = re.compile(r"\s*/(quick|auto|think)(?:[:,]?\s+|$)", re.IGNORECASE)
_TEXT_PARTS = ("text", "input_text", "output_text")
_ATTACHMENTS = ("image", "file", "document", "audio", "video", "media", "text-plain")


class Turn(NamedTuple):
    role: str  # user, assistant, system or tool
    text: str
    attachments: tuple[Mapping[str, Any], ...] = ()
    clipped: bool = False
    command: str | None = None  # the mode that it opens with, which `text` no longer holds

    @property
    def is_only_a_command(self) -> bool:
        return self.command is not None and self.text == f"/{self.command}"


@dataclass  # never changed, but a frozen one is slow to make
class Conversation:
    message: Turn
    history: tuple[Turn, ...] = ()
    hints: Hints = NO_HINTS
    command: str | None = None  # the latest, in the message or any turn before it
    as_given: tuple[Content, History] = field(default=("", ()), repr=False)

    @classmethod
    def read(
        cls,
        message: Content,
        history: History | None = None,
        limit: int = MAX_CHARACTERS,
        hints: GivenHints = None,
    ) -> "Conversation":
        if isinstance(message, list | tuple) and all(isinstance(part, str) for part in message):
            raise InputError("A message is one str. For a list of messages, use route_batch.")
        entries = [] if history is None else as_list(history, "history")
        turns = [_earlier_turn(entry) for entry in entries[-MAX_TURNS:]]
        # The application's system prompt outlives the turns around it.
        if len(entries) > MAX_TURNS and (first := _earlier_turn(entries[0])).role == "system":
            turns.insert(0, first)
        turn = _turn("user", message, limit)
        command = turn.command or (_latest_command(turns, entries) if turns else None)
        return cls(turn, tuple(turns), read_hints(hints), command, (message, entries))

    @property
    def text(self) -> str:
        return self.message.text

    @cached_property
    def words(self) -> str:
        """The message without what the application wrapped round it."""
        given = self.as_given[0]
        if self.message.clipped and given and isinstance(given, str) and not self.message.command:
            return clip(own_words(clip(given, _MAX_WRAPPED)), MAX_CHARACTERS)
        return own_words(self.text)

    @property
    def has_document(self) -> bool:
        """Whether one is attached to the message, in view or pinned."""
        return bool(self.message.attachments) or self.hints.shows_a_document

    @property
    def dialogue(self) -> list[Turn]:
        """The history without any turn that only set the mode, and without the reply to it."""
        return [
            turn
            for before, turn in pairwise((Turn("system", ""), *self.history))
            if not turn.is_only_a_command
            and not (before.is_only_a_command and turn.role == "assistant")
        ]

    @property
    def last_reply(self) -> str:
        """What the assistant said just before the message."""
        return "".join(turn.text for turn in self.history[-1:] if turn.role == "assistant")

    @cached_property
    def previous(self) -> "Conversation | None":
        """The conversation as it stood at the user's message before this one."""
        for position in reversed(range(len(self.history))):
            if self.history[position].role == "user":
                message, earlier = self.history[position], self.history[:position]
                return Conversation(message, earlier, self.hints)
        return None


def mode_of(conversation: Conversation, config: Config) -> str:
    return conversation.command or conversation.hints.mode or config.routing.mode


def search_in(conversation: Conversation, config: Config) -> SearchIn:
    return conversation.hints.search_in or config.routing.search_in


def command_in(content: Any) -> str | None:
    """The mode that a user's content opens with. This is quick enough for any length of history."""
    if isinstance(content, list | tuple) and content:
        content = content[0].get("text") if isinstance(content[0], Mapping) else content[0]
    found = _COMMAND.match(content) if isinstance(content, str) else None
    return found[1].lower() if found else None


def _latest_command(turns: Sequence[Turn], entries: Sequence[Any]) -> str | None:
    for turn in turns[::-1]:
        if turn.command:
            return turn.command
    for entry in map(as_turn, reversed(entries[:-MAX_TURNS])):  # it outlives the turns around it
        is_users = isinstance(entry, Mapping) and entry.get("role") in ("user", "human")
        if is_users and (command := command_in(entry.get("content"))):
            return command
    return None


def _earlier_turn(given: Any) -> Turn:
    entry = given if isinstance(given, dict) else as_turn(given)
    if not (isinstance(entry, Mapping) and isinstance(entry.get("role"), str)) or not (
        "content" in entry or "tool_calls" in entry
    ):
        raise InputError(
            "Each turn of history should be a LangChain or LlamaIndex message, or a dict with a "
            'role and content: {"role": "user", "content": "..."}. '
            f"One is a {type(entry).__name__} without them."
        )
    content = entry.get("content")  # None in a turn that only calls a tool
    return _turn(_ROLES.get(entry["role"].lower(), "tool"), "" if content is None else content)


def _turn(role: str, content: Any, limit: int = MAX_CHARACTERS) -> Turn:
    if isinstance(content, str):
        text = clip(without_thinking(content) if role == "assistant" else content, limit)
        text = "" if _INVISIBLE.fullmatch(text) else text
        clipped = len(text) == limit < len(content)
        if text[:1] == "/" and role == "user" and (found := _COMMAND.match(text)):
            command = found[1].lower()
            return Turn(role, text[found.end() :] or f"/{command}", (), clipped, command)
        return Turn(role, text, (), clipped)
    if not isinstance(content, list | tuple):
        raise InputError(
            f"A message should be a str or a list of content parts, not {type(content).__name__}."
        )
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    if not all(map(_is_part, parts)):
        raise InputError(
            'A content part should look like {"type": "text", "text": "..."} or {"type": '
            '"image_url", ...}. Pass earlier messages as history=.'
        )
    texts = [clip(part["text"], 2 * limit) for part in parts if part["type"] in _TEXT_PARTS]
    attached = (p for p in parts if p["type"].removeprefix("input_").startswith(_ATTACHMENTS))
    return _turn(role, "\n".join(texts), limit)._replace(attachments=tuple(attached))


def _is_part(part: Any) -> bool:
    return (
        isinstance(part, Mapping)
        and isinstance(part.get("type"), str)
        and (part["type"] not in _TEXT_PARTS or isinstance(part.get("text"), str))
    )
