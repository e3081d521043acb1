"""The default model, which reads a message with its recent history: manifest version 2."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from lag_router._config.sections import logistic
from lag_router._manifest import Manifest
from lag_router._scoring.model import Insight, Model, Outputs, Reading, Session
from lag_router._scoring.tokens import compiled
from lag_router._scoring.windows import Layout, Windows, Word
from lag_router._text import LATIN, MAX_CHARACTERS, in_another_script, trimmed
from lag_router._types import Exchange, Relation

# Latin, Cyrillic, Arabic, Devanagari, Hangul, kana and Han.
SCRIPTS = re.compile(
    f"{LATIN.pattern}|[\u0400-\u04ff\u0600-\u06ff\u0900-\u097f\u1100-\u11ff\u3005\u3040-\u318f"
    "\u3400-\u9fff\uac00-\ud7af\uff21-\uff9f]"
)
# As logits, chosen on validation data. A needless word costs a search less than a missing one.
LEANS_AT, BORROWED_AT = -0.8, -1.0
UNKNOWN_AT = 0.7  # the chance of a language that the model doesn't know
_FEWEST_BORROWED = 2


class ConversationModel(Model):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._session = Session(folder, manifest)
        self._tokenizer = compiled(manifest.verified(folder / "tokenizer.json").decode())
        self._windows = Windows(self._tokenizer)
        self._languages = manifest.languages

    def read(self, exchanges: Sequence[Exchange]) -> list[Reading]:
        layouts = [self._windows.lay_out(*exchange) for exchange in exchanges]
        rows: list[Any] = [window._asdict() for layout in layouts for window in layout.windows]
        outputs = iter(self._session.run(rows))
        return [
            self._reading(text, layout, list(islice(outputs, len(layout.windows))))
            for (text, _), layout in zip(exchanges, layouts, strict=True)
        ]

    def pieces(self, text: str) -> tuple[str, ...]:
        windows = self._windows.lay_out(text).windows
        return tuple(self._tokenizer.id_to_token(id_) for ids, _ in windows for id_ in ids[1:-1])

    def _reading(self, text: str, layout: Layout, outputs: list[Outputs]) -> Reading:
        scores, features, picks, languages = outputs[0] if len(outputs) == 1 else _pooled(outputs)
        _, scope, *logits, difficulty, leans, answers, accepts = scores
        relation = _relation(answers, accepts) if layout.turns and leans > LEANS_AT else None
        insight = Insight(
            language=self._language(text, languages.tolist()),
            truncated=len(text) >= MAX_CHARACTERS,
            difficulty=logistic(difficulty),
            relation=relation,
            borrowed=_borrowed(layout, picks.tolist()) if relation else (),
        )
        return Reading(scope, logits, features, insight)

    def _language(self, text: str, chances: list[float]) -> str | None:
        *known, other = chances
        if other > UNKNOWN_AT or in_another_script(text, SCRIPTS):
            return None
        return self._languages[known.index(max(known))]


def _pooled(outputs: list[Outputs]) -> Outputs:
    """Each window counts by the weight that the model gives it. Only the first has the history."""
    scores, features, picks, languages = zip(*outputs, strict=True)
    weights = np.array(scores)[:, 0]
    shares = np.exp(weights - np.logaddexp.reduce(weights))
    return (shares @ scores).tolist(), shares @ features, picks[0], shares @ languages


def _relation(answers: float, accepts: float) -> Relation:
    if max(answers, accepts) < 0:
        return "follow_up"
    return "clarified" if answers > accepts else "accepted_offer"


def _borrowed(layout: Layout, picks: list[float]) -> tuple[str, ...]:
    """The picked words, oldest first. A message that leans always gets the likeliest few."""
    turns = [
        [(max(picks[place : place + len(word.ids)], default=-99.0), word) for place, word in turn]
        for turn in reversed(layout.turns)
    ]
    best = sorted(pick for turn in turns for pick, _ in turn)[-_FEWEST_BORROWED:]
    bar = best[0] if best and best[-1] < BORROWED_AT else BORROWED_AT
    return tuple(word for turn in turns for word in _picked(turn, bar))


def _picked(turn: list[tuple[float, Word]], bar: float) -> Iterator[str]:
    for is_picked, run in groupby(turn, key=lambda each: each[0] >= bar):
        if is_picked:
            text = "".join(word.text if word.joins_on else f" {word.text}" for _, word in run)
            yield from filter(None, map(trimmed, text.split()))
