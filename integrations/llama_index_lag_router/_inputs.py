"""LlamaIndex's queries and chat messages, as the Router takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
from llama_index.core.schema import QueryBundle

from lag_router._kit import (
    Content,
    GivenHints,
    History,
    InputError,
    Turn,
    as_turn,
    command_in,
    llama_index_parts,
)

_TURN = "_lag_turn"


@dataclass
class LagQuery(QueryBundle):
    """A query with hints: `engine.query(LagQuery(text, hints={"in_view": True}))`."""

    hints: GivenHints = field(default=None, kw_only=True, repr=False)


def hints_in(query: QueryBundle) -> GivenHints:
    return query.hints if isinstance(query, LagQuery) else None


def new_turn(query: QueryBundle) -> Turn:
    """A router hands its tool the bundle that its selector saw, so the two can decide once."""
    turn: Turn = {}
    setattr(query, _TURN, turn)
    return turn


def turn_in(query: QueryBundle | None) -> Turn | None:
    return getattr(query, _TURN, None)


def embed_as(query: QueryBundle, text: str) -> None:
    """An engine answers `query_str`, so that stays whole. The caller's own choice stands."""
    if text and text != query.query_str.strip() and query.custom_embedding_strs is None:
        query.custom_embedding_strs = [text]


def message_in(query: QueryBundle) -> Content:
    if not isinstance(query, QueryBundle):
        raise InputError(f"A query should be a str or a QueryBundle, not {type(query).__name__}.")
    if query.image_path is None:
        return query.query_str
    # Built unchecked, since routing has no need to open the file.
    image = ImageBlock.model_construct(path=Path(query.image_path))
    return llama_index_parts([TextBlock(text=query.query_str), image])


def history_in(recalled: Sequence[ChatMessage], everything: Sequence[ChatMessage]) -> History:
    """System messages and the latest /think hold once the memory's window has moved past them."""
    commands = (m for m in reversed(everything) if m.role.value == "user" and command_in(m.content))
    latest = next(commands, None)
    history = [as_turn(message) for message in recalled if message.role != "system"]
    if latest is not None and latest not in recalled:
        history.insert(0, {"role": "user", "content": f"/{command_in(latest.content)}"})
    if system := _system_prompt(recalled, everything):
        history.insert(0, {"role": "system", "content": system})
    return history


def _system_prompt(recalled: Sequence[ChatMessage], everything: Sequence[ChatMessage]) -> str:
    """A memory may have added its blocks to the one that it recalls."""
    kept, stored = (
        [m.content for m in each if m.role == "system" and m.content]
        for each in (recalled, everything)
    )
    evicted = [text for text in dict.fromkeys(stored) if not any(text in each for each in kept)]
    return "\n\n".join([*evicted, *kept])
