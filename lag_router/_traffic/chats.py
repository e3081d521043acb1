"""Chat messages as exports and traces store them: OpenAI's, LangChain's, ShareGPT's, or pairs."""

from collections.abc import Mapping
from typing import Any

from lag_router._errors import InputError
from lag_router._routing.conversation import Conversation

_ROLES = ("user", "human", "assistant", "ai", "model", "chatbot", "system", "developer", "tool")
_SHAREGPT_ASSISTANTS = ("gpt", "chatgpt", "bard", "bing")


def as_turns(stored: Any) -> list[dict[str, Any]]:
    if not isinstance(stored, list | tuple):
        raise _not_a_chat(stored)
    if len(stored) == 1 and isinstance(stored[0], list) and not _is_pair(stored[0]):
        stored = stored[0]  # a chat model's run holds a batch of one
    return [turn for entry in stored for turn in _turns(entry)]


def split_chat(stored: Any) -> tuple[str, list[dict[str, Any]]]:
    """The user's last message, and the turns before it."""
    turns = as_turns([stored] if isinstance(stored, Mapping) else stored)
    for position in reversed(range(len(turns))):
        if turns[position]["role"].lower() in ("user", "human"):
            return Conversation.read(turns[position]["content"]).text, turns[:position]
    raise InputError("none of its chat messages is a user's. Mend the row or remove it.")


def _turns(entry: Any) -> list[dict[str, Any]]:
    """A pair is a role and its words, or else what the user said and the reply."""
    if not _is_pair(entry):
        return [_turn(entry)]
    pairs = [entry] if entry[0].lower() in _ROLES else [("user", entry[0]), ("assistant", entry[1])]
    return [{"role": role, "content": content} for role, content in pairs]


def _turn(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise _not_a_chat(entry)
    if isinstance(speaker := entry.get("from"), str) and "value" in entry:
        is_assistant = speaker.strip().lower() in _SHAREGPT_ASSISTANTS
        entry = {"role": "assistant" if is_assistant else speaker, "content": entry["value"]}
    fields = entry.get("kwargs") or entry.get("data") or entry
    if not isinstance(fields, Mapping):
        raise _not_a_chat(entry)
    role = fields.get("role") or fields.get("type") or entry.get("type")
    if role == "constructor" and isinstance(entry.get("id"), list):
        role = "".join(map(str, entry["id"][-1:])).partition("Message")[0].lower()
    if not isinstance(role, str) or not {"content", "tool_calls"} & fields.keys():
        raise _not_a_chat(entry)
    return {"role": role.strip(), "content": fields.get("content") or ""}


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)


def _not_a_chat(found: Any) -> InputError:
    return InputError(
        'a history or a chat should be a list of turns such as {"role": "user", "content": '
        f'"..."}}, but this holds a {type(found).__name__} of another form. Mend it or rename it.'
    )
