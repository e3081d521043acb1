"""How a Decision and an Answer look in Jupyter. Both come in as `to_dict()` gives them."""

from html import escape
from typing import Any


def decision(fields: dict[str, Any]) -> str:
    return f"<p><b>{escape(fields['route'])}</b> {escape(fields['reason'])}</p>"


def answer(fields: dict[str, Any]) -> str:
    return f"{decision(fields['decision'])}<p>{escape(fields['text'])}</p>"
