"""LangChain's and LlamaIndex's messages, as dicts with a role and content.

The core can't import the frameworks, so it knows their objects by their members.
"""

from collections.abc import Sequence
from typing import Any

from lag_router._types import Content

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system"}


def as_turn(message: Any) -> Any:
    """Anything that is no framework's message is left as it is."""
    if hasattr(message, "response_metadata"):
        return {"role": _langchain_role(message), "content": _langchain_content(message.content)}
    if hasattr(message, "blocks") and hasattr(message, "role"):
        return {"role": message.role.value, "content": llama_index_parts(message.blocks)}
    return message


def llama_index_parts(blocks: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        {"type": "text", "text": block.text}
        if block.block_type == "text"
        else {"type": block.block_type, "block": block}
        for block in blocks
    ]


def _langchain_role(message: Any) -> str:
    parts = [] if isinstance(message.content, str) else message.content
    kinds = {part.get("type") for part in parts if isinstance(part, dict)}
    if kinds == {"tool_result"}:  # Anthropic's format sends these as the user's
        return "tool"
    kind = message.type.lower().removesuffix("messagechunk")
    if kind == "chat":
        return "user" if message.role == "human" else str(message.role)
    return _LANGCHAIN_ROLES.get(kind, "tool")


def _langchain_content(content: Any) -> Content:
    if isinstance(content, str):
        return content
    parts = [{"type": "text", "text": p} if isinstance(p, str) else p for p in content]
    # Some providers' parts have no type: Bedrock writes {"text": ...} and {"image": ...}.
    return [{"type": next(iter(part), ""), **part} for part in parts] or ""
