"""Fits a prompt's parts into a number of characters, or of tokens."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from lag_router._config import Config
from lag_router._reasoning.citations import quoted, without_citations
from lag_router._routing.conversation import Turn
from lag_router._text import clip

CountTokens = Callable[[str], int]

_MIN_SHARE = 400  # characters, below which a passage says too little to be worth showing
_OVERHEAD = 8  # a passage's number and the blank line after it
_FRAMING = 4  # tokens for a turn's role, or for the gap between two blocks
_MOST_PER_TOKEN = 8  # characters, which bounds the text that is ever counted
_LEAST = 80  # characters that are worth showing


def estimate_tokens(text: str) -> int:
    """On the high side for English, where a token is about four bytes."""
    return math.ceil(len(text.encode(errors="replace")) / 3)


def fit_history(history: Sequence[Turn], limit: int) -> list[Turn]:
    """Keep the latest turns of the dialogue. One turn takes half the room at most."""
    kept: list[Turn] = []
    room = limit
    for before, turn in reversed(list(pairwise([Turn("system", ""), *history]))):
        confirms = turn.role == "assistant" and before.is_only_a_command
        if turn.role != "system" and turn.text and not (turn.is_only_a_command or confirms):
            # A provider takes the tool role only beside the call that it answers.
            is_tool = turn.role == "tool"
            text = clip(f"A tool returned: {turn.text}" if is_tool else turn.text, limit // 2)
            text = (without_citations(text) or "…") if turn.role == "assistant" else text
            room -= len(text)
            if room < 0:
                break
            kept.append(Turn("user" if is_tool else turn.role, text))
    return kept[::-1]


def _fit_passages(texts: Sequence[str], limit: int) -> list[str]:
    """Short passages stay whole and long ones share the rest. If need be, the last are dropped."""
    room, count = limit, 0
    for text in texts:
        room -= min(len(text), _MIN_SHARE) + _OVERHEAD
        if room < 0 and count:
            break
        count += 1

    fitted, room = list(texts[:count]), limit - count * _OVERHEAD
    for done, position in enumerate(sorted(range(count), key=lambda at: len(texts[at]))):
        fitted[position] = clip(texts[position], room // (count - done))
        room -= len(fitted[position])
    return fitted


def listing(title: str, texts: Sequence[str], mark: str, limit: int) -> str:
    """`mark` goes before each text, with its number in place of any braces."""
    fitted = enumerate(_fit_passages(texts, limit), 1)
    return f"{title}:\n" + "\n\n".join(f"{mark.format(n)} {quoted(text)}" for n, text in fitted)


class Envelope:
    """The final prompt's budget of tokens. Each part takes its room in order of worth."""

    def __init__(self, config: Config, count: CountTokens | None = None) -> None:
        tokens, budget = config.envelope.tokens, config.budget
        self.trimmed = False
        self._count = count or estimate_tokens
        self._room = tokens or math.inf
        self._passage_characters = None if tokens else budget.passages
        self._history_characters = tokens * _MOST_PER_TOKEN if tokens else budget.history

    def reserve(self, text: str) -> str:
        """For what is never cut."""
        self._room -= self._count(text) + _FRAMING
        return text

    def reserve_some_of(self, text: str) -> str:
        return self.reserve(clip(text, _LEAST))

    def extend(self, reserved: str, text: str, share: float) -> str:
        """Trade what was reserved of a text for more of it, if more fits."""
        self._room += self._count(reserved) + _FRAMING
        return self.take(text, share) or self.reserve(reserved)

    def take(self, text: str, share: float = 1.0) -> str:
        return self._fit(partial(clip, text), len(text), share) if text else ""

    def take_list(self, title: str, texts: Sequence[str], mark: str, *, whole: bool = False) -> str:
        """With `whole`, only the tokens limit it, and the budget for passages doesn't."""
        size = sum(len(text) + _LEAST for text in texts)
        size = size if whole else min(size, self._passage_characters or size)
        return self._fit(partial(listing, title, texts, mark), size) if texts else ""

    def history(self, turns: Sequence[Turn], most: int) -> list[Turn]:
        kept: list[Turn] = []
        for turn in reversed(fit_history(turns, self._history_characters)[-most:]):
            if self._count(turn.text) + _FRAMING > self._room:
                self.trimmed = True
                break
            kept.append(turn._replace(text=self.reserve(turn.text)))
        return kept[::-1]

    def _fit(self, render: Callable[[int], str], whole: int, share: float = 1.0) -> str:
        """The longest form that fits. Once a part is cut, it leaves nothing for lesser ones."""
        room = (self._room - _FRAMING) * share
        most = int(min(whole, max(room, 0) * _MOST_PER_TOKEN))
        if most == whole and self._count(text := render(whole)) <= room:
            return self.reserve(text)
        self.trimmed = True
        sizes = range(_LEAST, most + 1)
        fitting = bisect_right(sizes, room, key=lambda size: self._count(render(size)))
        text = self.reserve(render(sizes[fitting - 1])) if fitting else ""
        if share == 1:  # a part with a smaller share is cut to leave room for others
            self._room = 0
        return text
