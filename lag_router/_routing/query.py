"""The text to search for: the person's words, after those that they take from the history."""

import re
from collections.abc import Iterable

from lag_router._text import clip, trimmed

_SENTENCE = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])|\n+")
_ASKS = re.compile("[?？؟]")


def standing_alone(words: str, borrowed: Iterable[str], limit: int) -> str:
    """Such as "Gold plan: How much does it cost?". Each word is there once."""
    said = {trimmed(word).casefold() for word in words.split()}
    fresh: dict[str, str] = {}
    for word in borrowed:
        if word.casefold() not in said:
            fresh.setdefault(word.casefold(), word)
    if not (subject := " ".join(fresh.values())[: limit // 2]):
        return shortened(words, limit)
    return f"{subject}: {shortened(words, limit - len(subject) - 2)}"


def shortened(words: str, limit: int) -> str:
    """The sentences that ask something, and then as many from both ends as there is room for."""
    if len(words) <= limit:
        return words
    sentences = _SENTENCE.split(words)
    last = len(sentences) - 1
    ranked = sorted(
        range(len(sentences)), key=lambda at: (not _ASKS.search(sentences[at]), min(at, last - at))
    )
    kept, room = [], limit
    for at in ranked:
        if (room := room - len(sentences[at]) - 1) < 0:
            break
        kept.append(at)
    # A few huge sentences can only be cut.
    return " ".join(sentences[at] for at in sorted(kept)) if len(kept) > 2 else clip(words, limit)
