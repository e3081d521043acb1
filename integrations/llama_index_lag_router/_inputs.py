"""LlamaIndex's queries and chat messages, as the Router takes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
from llama_index.core.schema import QueryBundle

from lag_router._errors import InputError
from lag_router._types import Content, History


def message_in(query: QueryBundle) -> Content:
    if not isinstance(query, QueryBundle):
        raise InputError(f"A query should be a str or a QueryBundle, not {type(query).__name__}.")
    if query.image_path is None:
        return query.query_str
    # Built unchecked, since routing has no need to open the file.
    image = ImageBlock.model_construct(path=Path(query.image_path))
    return _parts([TextBlock(text=query.query_str), image])


def history_in(messages: Sequence[ChatMessage]) -> History:
    return [{"role": message.role.value, "content": _parts(message.blocks)} for message in messages]


def _parts(blocks: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, TextBlock)
        else {"type": block.block_type, "block": block}
        for block in blocks
    ]
