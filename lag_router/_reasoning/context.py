"""What the application's hints bring to a prompt, beside the search."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from lag_router._config import Config
from lag_router._config.steering import TierSettings
from lag_router._errors import InputError
from lag_router._reasoning.answer import Passage, WrappedPassage
from lag_router._routing.hints import Hints
from lag_router._text import clip
from lag_router._types import SEARCHING, Route

_MAX_NOTES = 200
_USER_CHARACTERS = 200


class Context(NamedTuple):
    facts: str
    pinned: tuple[Passage, ...] = ()
    live: tuple[str, ...] = ()
    memory: tuple[str, ...] = ()
    is_minimal: bool = False


def ambient_facts(hints: Hints) -> str:
    now = datetime.now(ZoneInfo(hints.timezone)) if hints.timezone else datetime.now().astimezone()
    facts = f"It is {now:%A, %Y-%m-%d, %H:%M}, in the time zone {hints.timezone or now.tzname()}."
    user = " ".join(clip(hints.user or "", _USER_CHARACTERS).split())
    return f"{facts} The user is {user}." if user else facts


def pinned_for(
    route: Route, tier: TierSettings, hints: Hints, config: Config
) -> tuple[Passage, ...]:
    """A list among the documents is a folder."""
    if tier.context == "minimal" and route not in SEARCHING:
        return ()
    passages, limits = [], config.envelope
    for item in hints.pinned:
        if isinstance(item, list | tuple):
            documents = item[: limits.folder_documents]
            passages += [_passage(each, limits.folder_characters) for each in documents]
        else:
            passages.append(_passage(item, limits.pinned_characters))
    return tuple(passage for passage in passages if passage.text)


def as_notes(given: Any) -> tuple[str, ...]:
    """What a `live` or `memory` function returned."""
    if isinstance(given, str | None):
        return (given,) if given else ()
    if isinstance(given, Iterable) and not isinstance(given, bytes | Mapping):
        notes = tuple(islice(given, _MAX_NOTES))
        if all(isinstance(note, str) for note in notes):
            return tuple(filter(None, notes))
    raise InputError("Live data and memory should be a str or a list of them.")


def _passage(document: Any, limit: int) -> Passage:
    # The core can't import the frameworks, so it knows their documents by their members.
    if isinstance(document, str):
        passage = Passage(document)
    elif isinstance(document, Passage):
        passage = document
    elif hasattr(document, "page_content"):
        text, name = document.page_content, document.id
        passage = WrappedPassage(text, name, metadata=document.metadata, original=document)
    elif hasattr(document, "get_content"):
        text, name = document.get_content(), document.node_id
        passage = WrappedPassage(text, name, metadata=document.metadata, original=document)
    else:
        raise InputError(
            "A pinned document is its text, a Passage or either framework's document, and a "
            f"folder is a list of those. One is a {type(document).__name__}."
        )
    return replace(passage, text=clip(passage.text, limit))
