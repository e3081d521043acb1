"""Runs the providers, and turns their raw signals into a Complexity."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from lag_router._config import Config
from lag_router._config.sections import Sigmas
from lag_router._errors import InputError, as_list
from lag_router._scoring.heuristics import Cue, find_cues, heuristic_ambiguity, heuristic_depth
from lag_router._scoring.language import in_another_script
from lag_router._scoring.loading import load_model
from lag_router._scoring.model import Model
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._types import Complexity, Provider, Signals

_PROVIDER_CHARACTERS = 8000
_STAND_INS: dict[str, Provider] = {
    "scope": lambda _: 0.0,
    "depth": heuristic_depth,
    "ambiguity": heuristic_ambiguity,
}


class Measurement(NamedTuple):
    """A message's raw signals, and what went wrong in getting them."""

    raw: Signals
    flags: tuple[str, ...]

    @property
    def is_guess(self) -> bool:
        return "scorer_failed" in self.flags or "unknown_language" in self.flags


class Trace(BaseModel):
    """Everything behind one score."""

    model_config = ConfigDict(frozen=True)

    raw: Signals
    sigma: Sigmas
    complexity: Complexity
    flags: tuple[str, ...]
    tokens: tuple[str, ...]
    cues: tuple[Cue, ...]
    timings_ms: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types."""
        named = {"raw": self.raw._asdict(), "cues": [cue._asdict() for cue in self.cues]}
        return self.model_dump(mode="json") | named


class Scorer:
    """Scores a message on its own, with no history and no policy."""

    def __init__(self, config: Config, providers: Mapping[str, Provider]) -> None:
        for signal, provider in providers.items():
            if not callable(provider) or inspect.iscoroutinefunction(provider):
                raise InputError(f"{signal}= takes a plain function from a str to a number.")
        self._config = config
        self._providers = dict(providers)
        self._folder = config.model.folder

    def score(self, message: str) -> Complexity:
        return self.score_batch([message])[0]

    def score_batch(self, messages: Iterable[str]) -> list[Complexity]:
        measured = self._measure(as_list(messages, "messages"))
        return [self._config.weigh(raw) for raw, _ in measured]

    def trace(self, message: str) -> Trace:
        tokenizer = self._model().tokenizer
        started = perf_counter()
        ((raw, flags),) = self._measure([message])
        measured = perf_counter()
        cues = find_cues(message)
        seconds = {"signals": measured - started, "cues": perf_counter() - measured}
        return Trace(
            raw=raw,
            sigma=self._config.sigma,
            complexity=self._config.weigh(raw),
            flags=flags,
            tokens=tokenizer.pieces(message),
            cues=cues,
            timings_ms={name: value * 1000 for name, value in seconds.items()},
        )

    def _model(self) -> Model:
        return load_model(self._folder)

    def _measure(self, messages: Sequence[str]) -> list[Measurement]:
        for message in messages:
            if not isinstance(message, str):
                raise InputError(f"The scorer takes a str, not {type(message).__name__}.")
        if len(self._providers) == len(Signals._fields):
            return [self._complete(message, {}, []) for message in messages]

        model = self._model()  # outside the try: no fallback may hide a damaged file
        try:
            predictions = model.predict(messages)
        except Exception as error:
            log_fallback("The model", error, "heuristics stand in")
            return [self._complete(message, {}, ["scorer_failed"]) for message in messages]

        needs_english = not {"depth", "ambiguity"} <= self._providers.keys()
        measured = []
        for message, (signals, foreign, truncated) in zip(messages, predictions, strict=True):
            flags = ["truncated"] if truncated else []
            if needs_english and (foreign > 0.5 or in_another_script(message)):
                measured.append(self._complete(message, {}, [*flags, "unknown_language"]))
            else:
                measured.append(self._complete(message, signals._asdict(), flags))
        return measured

    def _complete(self, message: str, raw: dict[str, float], flags: list[str]) -> Measurement:
        """Put the user's providers over the model's signals, and fill any gap with a stand-in."""
        for signal, provider in self._providers.items():
            try:
                raw[signal] = _checked(provider(clip(message, _PROVIDER_CHARACTERS)))
            except Exception as error:
                log_fallback(f"The {signal} provider", error, "heuristics stand in")
                raw.pop(signal, None)
                flags.append("scorer_failed")
        for signal in _STAND_INS.keys() - raw.keys():
            raw[signal] = _STAND_INS[signal](message)
        return Measurement(Signals(**raw), tuple(dict.fromkeys(flags)))


def _checked(signal: float) -> float:
    if not 0 <= signal < math.inf:
        raise ValueError(f"A signal is finite and not negative; got {signal}.")
    return float(signal)
