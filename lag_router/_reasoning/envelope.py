"""The final prompt within a token budget. Each part takes its room in order of worth."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

from lag_router._config import Config
from lag_router._reasoning.budget import fit_history, fit_passages
from lag_router._reasoning.context import Context
from lag_router._routing.conversation import Turn
from lag_router._text import clip

CountTokens = Callable[[str], int]

_RECENT_TURNS = 4
_FRAMING = 4  # tokens for a turn's role, or for the gap between two blocks
_MOST_PER_TOKEN = 8  # characters, which bounds the text that is ever counted
_LEAST = 80  # characters that are worth showing


def estimate_tokens(text: str) -> int:
    """On the high side for English, where a token is about four bytes."""
    return math.ceil(len(text.encode(errors="replace")) / 3)


class Envelope:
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

    def blocks(self, context: Context, found: Sequence[str] = ()) -> list[str]:
        pinned = [passage.text for passage in context.pinned]
        blocks = [
            self._listed("Pinned passages", pinned, "[{}]", None),
            self._listed("Passages", found, "[{}]", self._passage_characters),
            self._listed("Live data", context.live, "-", self._passage_characters),
            self._listed("Memory", context.memory, "-", self._passage_characters),
        ]
        return list(filter(None, blocks))

    def history(self, turns: Sequence[Turn], context: Context) -> list[Turn]:
        dialogue = fit_history(turns, self._history_characters)
        kept: list[Turn] = []
        for turn in reversed(dialogue[-_RECENT_TURNS:] if context.is_minimal else dialogue):
            if self._count(turn.text) + _FRAMING > self._room:
                self.trimmed = True
                break
            kept.append(turn._replace(text=self.reserve(turn.text)))
        return kept[::-1]

    def _listed(self, title: str, texts: Sequence[str], mark: str, most: int | None) -> str:
        def render(characters: int) -> str:
            fitted = enumerate(fit_passages(texts, characters), 1)
            return f"{title}:\n" + "\n\n".join(f"{mark.format(n)} {text}" for n, text in fitted)

        whole = sum(len(text) + _LEAST for text in texts)
        return self._fit(render, min(whole, most or whole)) if texts else ""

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
