"""A model that reads one English message, and no history: manifest version 1.

The fast preset is one, and so is any encoder that was trained in that format.
"""

from collections.abc import Sequence
from pathlib import Path

from lag_router._manifest import Manifest
from lag_router._scoring.model import Insight, Model, Reading, Session
from lag_router._scoring.ngrams import NGrams
from lag_router._scoring.tokens import Tokenizer
from lag_router._text import LATIN, in_another_script
from lag_router._types import Exchange


class MessageModel(Model):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._session = Session(folder, manifest)
        self._tokenizer = (
            Tokenizer(manifest.verified(folder / "tokenizer.json").decode())
            if "tokenizer.json" in manifest.sha256
            else NGrams()
        )

    def read(self, exchanges: Sequence[Exchange]) -> list[Reading]:
        tokens = [self._tokenizer.encode(text) for text, _ in exchanges]
        outputs = self._session.run([{"ids": ids} for ids, _ in tokens])
        readings = []
        for (text, _), (_, truncated), output in zip(exchanges, tokens, outputs, strict=True):
            (scope, *logits, foreign), features = output
            language = None if foreign > 0 or in_another_script(text, LATIN) else "en"
            readings.append(Reading(scope, logits, features, Insight(language, truncated)))
        return readings

    def pieces(self, text: str) -> tuple[str, ...]:
        return self._tokenizer.pieces(text)
