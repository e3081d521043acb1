"""Examples as tensors: what the network reads, and what each of its outputs should be."""

import math
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from lag_router._scoring.windows import PADDING, UNKNOWN, Layout, Window, Windows
from training.data import Example
from training.network import DEPTH_STEPS, Inputs

TOKENS_A_BATCH = 1400
_RARE_BELOW, _HIDDEN_SHARE = 25, 0.1
_SHORTEST_TO_HIDE = 9  # in fewer tokens, one word may be what makes the message clear


class Row(NamedTuple):
    windows: list[Window]
    wanted: list[float]
    picks: list[float]  # for each token of each window


class Batch(NamedTuple):
    inputs: Inputs
    wanted: Tensor
    picks: Tensor
    vectors: Tensor | None = None  # a teacher's


class Batcher:
    def __init__(self, windows: Windows, corpus: list[Example]) -> None:
        self.windows = windows
        seen = Counter(
            id_ for example in corpus for id_ in windows.lay_out(example.text).windows[0].ids
        )
        self._common = {id_ for id_, count in seen.items() if count >= _RARE_BELOW}

    def row(self, example: Example) -> Row:
        layout = self.windows.lay_out(example.text, example.history)
        return Row(layout.windows, targets(example), _picks(example, layout))

    def noisy(self, examples: list[Example], rng: random.Random) -> list[Batch]:
        """Batched by length, since padding costs as much as text."""
        rows = [self._hiding_rare(self.row(example), rng) for example in examples]
        rows.sort(key=lambda row: _width(row) + rng.uniform(0, 4))
        made = list(map(stacked, grouped(rows)))
        rng.shuffle(made)
        return made

    def _hiding_rare(self, row: Row, rng: random.Random) -> Row:
        """Hide a few rare words, so that the model learns a message's form, not its topic."""
        if row.windows[0].segments.count(0) < _SHORTEST_TO_HIDE:
            return row

        def shown(id_: int) -> int:
            return id_ if id_ in self._common or rng.random() > _HIDDEN_SHARE else UNKNOWN

        return row._replace(windows=[w._replace(ids=[*map(shown, w.ids)]) for w in row.windows])


def grouped(rows: list[Row]) -> Iterator[list[Row]]:
    group, tokens = [], 0
    for row in rows:
        group.append(row)
        if (tokens := tokens + len(row.picks)) >= TOKENS_A_BATCH:
            yield group
            group, tokens = [], 0
    if group:
        yield group


def stacked(rows: list[Row]) -> Batch:
    windows, width = [w for row in rows for w in row.windows], max(map(_width, rows))
    inputs = Inputs(
        torch.tensor([ids + [PADDING] * (width - len(ids)) for ids, _ in windows]),
        torch.tensor([marks + [0] * (width - len(marks)) for _, marks in windows]),
        torch.tensor([owner for owner, row in enumerate(rows) for _ in row.windows]),
    )
    picks = torch.tensor([pick for row in rows for pick in row.picks])
    return Batch(inputs, torch.tensor([row.wanted for row in rows]), picks)


def targets(example: Example) -> list[float]:
    """What scope and then each of the head's outputs should be, or NaN where it isn't known."""
    depth = [math.nan] * DEPTH_STEPS
    if example.look_ups is not None:
        known = min(example.look_ups + (not example.at_least), DEPTH_STEPS)
        depth[:known] = [float(example.look_ups > step) for step in range(known)]
    leans = answers = accepts = None
    if example.history and example.relation:
        leans = example.relation != "none"
    if leans:
        answers, accepts = example.relation == "clarified", example.relation == "accepted_offer"
    flags = example.several_topics, example.ambiguous, example.difficult, leans, answers, accepts
    scope, *rest = (math.nan if flag is None else float(flag) for flag in flags)
    return [scope, *depth, *rest]


def _picks(example: Example, layout: Layout) -> list[float]:
    picks = [math.nan] * sum(len(window.ids) for window in layout.windows)
    if example.needs is None:
        return picks
    for turn in layout.turns:
        text, spans = "", []
        for _, word in turn:
            text += "" if word.joins_on else " "
            spans.append((len(text), len(text := text + _plain(word.text))))
        found = [m.span() for need in example.needs for m in _finder(need).finditer(text)]
        for (place, word), (start, end) in zip(turn, spans, strict=True):
            is_needed = any(start < stop and first < end for first, stop in found)
            picks[place : place + len(word.ids)] = [float(is_needed)] * len(word.ids)
    return picks


def _finder(need: str) -> re.Pattern[str]:
    """The whole piece, or a long word of it, since the middle of a long turn is not read."""
    need = _plain(need)
    pieces = "|".join(map(re.escape, [need, *(word for word in need.split() if len(word) > 3)]))
    return re.compile(rf"(?<![a-z0-9])(?:{pieces})" + ("(?![a-z0-9])" if len(need) < 5 else ""))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _width(row: Row) -> int:
    return max(len(window.ids) for window in row.windows)
