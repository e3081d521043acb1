"""How a message and the turns before it are laid out for the encoder.

Training uses this too, so the two can't drift apart. The first window is the start of the message
and then the recent turns, latest first. A long message goes on in further windows.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lag_router._text import MAX_CHARACTERS, clip

START, PADDING, END, UNKNOWN = range(4)
# Each token is marked with its segment. Earlier turns have the numbers after these.
OPENING, CONTINUATION = range(2)

MESSAGE_TOKENS, HISTORY_TOKENS = 128, 80
_OVERLAP = 12  # so that a short question is whole in one window or the next
# For each speaker, latest turn first: its segment, and the most tokens that are read of it.
_TURNS = {"assistant": ((2, 34), (4, 18), (6, 8)), "user": ((3, 26), (5, 20), (7, 16))}
_CHARACTERS_A_TOKEN = 8
# Closing punctuation tells more about who typed a message than about what it needs.
_CLOSING = "?!. 。？！؟।"
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese


class Word(NamedTuple):
    """A word of an earlier turn or, where the script has no spaces, a token."""

    text: str
    ids: list[int]
    joins_on: bool = False  # to the one before it, with no space


class Window(NamedTuple):
    ids: list[int]
    segments: list[int]


class Layout(NamedTuple):
    windows: list[Window]
    # The turns that were read, latest first. Each word comes with its place in the first window.
    turns: list[list[tuple[int, Word]]]


class Windows:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def lay_out(self, text: str, turns: Sequence[tuple[str, str]] = ()) -> Layout:
        """`turns` holds a role and a text for each earlier turn, oldest first."""
        first, *rest = _overlapping(self._ids(clip(text, MAX_CHARACTERS).rstrip(_CLOSING)))
        ids = [START, *first, END]
        segments = [OPENING] * len(ids)
        placed: list[list[tuple[int, Word]]] = []
        for segment, words in self._recent(turns):
            placed.append(here := [])
            for word in words:
                here.append((len(ids), word))
                ids += word.ids
            segments += [segment] * (len(ids) - len(segments))
        later = (Window([START, *part, END], [CONTINUATION] * (len(part) + 2)) for part in rest)
        return Layout([Window(ids, segments), *later], placed)

    def _recent(self, turns: Sequence[tuple[str, str]]) -> Iterator[tuple[int, list[Word]]]:
        left, taken = HISTORY_TOKENS, Counter[str]()
        for role, text in reversed(turns):
            if left < 4 or taken[role] == len(_TURNS[role]):
                return
            segment, most = _TURNS[role][taken[role]]
            taken[role] += 1
            most = min(most, left)
            words = _both_ends(list(self._words(clip(text, most * _CHARACTERS_A_TOKEN))), most)
            left -= sum(len(word.ids) for word in words)
            yield segment, words

    def _words(self, text: str) -> Iterator[Word]:
        for spaced in text.split():
            ids = self._ids(spaced)
            if spaced.isascii() or not _UNSPACED.search(spaced):
                yield Word(spaced, ids)
                continue
            for position, id_ in enumerate(ids):
                piece = "" if id_ == UNKNOWN else self._tokenizer.id_to_token(id_)
                yield Word(piece.removeprefix("▁"), [id_], joins_on=position > 0)

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids


def _overlapping(ids: list[int]) -> list[list[int]]:
    """As few windows as will do, of about the same length."""
    if len(ids) <= MESSAGE_TOKENS:
        return [ids]
    fresh = len(ids) - _OVERLAP
    count = -(-fresh // (MESSAGE_TOKENS - _OVERLAP))
    stride = -(-fresh // count)
    return [ids[start : start + stride + _OVERLAP] for start in range(0, fresh, stride)]


def _both_ends(words: list[Word], most: int) -> list[Word]:
    """A turn names its subject at the start, and asks or offers at the end."""
    head = _fitting(words, most * 3 // 5)
    left = most - sum(len(word.ids) for word in head)
    return head + _fitting(words[len(head) :][::-1], left)[::-1]


def _fitting(words: list[Word], most: int) -> list[Word]:
    for count, word in enumerate(words):
        if (most := most - len(word.ids)) < 0:
            return words[:count]
    return words
