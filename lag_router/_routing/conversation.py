"""A message and its history, checked and read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from lag_router._errors import InputError, as_list
from lag_router._routing import small_talk
from lag_router._text import clip
from lag_router._types import Content, History

MAX_CHARACTERS = 8000
MAX_TURNS = 40

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_ATTACHMENTS = ("image", "file", "document", "audio", "video", "media", "text-plain")


class Turn(NamedTuple):
    role: str  # user, assistant, system or tool
    text: str
    has_attachment: bool = False

    @property
    def is_substantial(self) -> bool:
        """Whether a later "it" could refer to something here."""
        if self.role == "system":
            return False
        if self.has_attachment:
            return True
        if self.role == "assistant":
            return bool(small_talk.substance(self.text))
        return bool(self.text) and not small_talk.is_small_talk(self.text)


@dataclass(frozen=True)
class Conversation:
    message: Turn
    history: tuple[Turn, ...] = ()

    @classmethod
    def read(cls, message: Content, history: History | None = None) -> "Conversation":
        if isinstance(message, list | tuple) and all(isinstance(part, str) for part in message):
            raise InputError("A message is one str. For a list of messages, use route_batch.")
        entries = [] if history is None else as_list(history, "history")
        return cls(_turn("user", message), tuple(map(_earlier_turn, entries[-MAX_TURNS:])))

    @property
    def text(self) -> str:
        return self.message.text

    @cached_property
    def is_small_talk(self) -> bool:
        return small_talk.is_small_talk(self.text)

    @cached_property
    def has_referent(self) -> bool:
        """Whether an attachment or an earlier turn can settle what the message leaves open."""
        return self.message.has_attachment or any(t.is_substantial for t in reversed(self.history))

    @cached_property
    def accepted_offer(self) -> str | None:
        """The assistant's question or offer, if all that the message says is yes to it."""
        if not (self.history and self.is_small_talk and small_talk.says_yes(self.text)):
            return None
        last = self.history[-1]
        return small_talk.offer_in(last.text) if last.role == "assistant" else None

    @cached_property
    def previous(self) -> "Conversation | None":
        """The conversation as it stood at the user's message before this one."""
        for position in reversed(range(len(self.history))):
            if self.history[position].role == "user":
                return Conversation(self.history[position], self.history[:position])
        return None


def _earlier_turn(entry: Any) -> Turn:
    if not (isinstance(entry, Mapping) and isinstance(entry.get("role"), str)) or not (
        "content" in entry or "tool_calls" in entry
    ):
        raise InputError(
            'Each turn of history should be a dict with a role and content: {"role": "user", '
            f'"content": "..."}}. One is a {type(entry).__name__} without them.'
        )
    content = entry.get("content")  # None in a turn that only calls a tool
    return _turn(_ROLES.get(entry["role"].lower(), "tool"), "" if content is None else content)


def _turn(role: str, content: Any) -> Turn:
    if isinstance(content, str):
        return Turn(role, clip(content, MAX_CHARACTERS))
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
    texts = [clip(part["text"], MAX_CHARACTERS) for part in parts if part["type"] in _TEXT_PARTS]
    attached = any(part["type"].removeprefix("input_").startswith(_ATTACHMENTS) for part in parts)
    return Turn(role, clip("\n".join(texts), MAX_CHARACTERS), attached)


def _is_part(part: Any) -> bool:
    return (
        isinstance(part, Mapping)
        and isinstance(part.get("type"), str)
        and (part["type"] not in _TEXT_PARTS or isinstance(part.get("text"), str))
    )
