"""Runs the providers, and turns their raw signals into a Complexity."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from lag_router._config import Config
from lag_router._config.sections import Sigmas
from lag_router._english.cues import Cue, find_cues
from lag_router._errors import InputError, as_list
from lag_router._manifest import encoder_manifest
from lag_router._scoring.chains import Chain, Chains, Draft
from lag_router._scoring.gateway import Gateway, TimedOut
from lag_router._scoring.loading import load_model
from lag_router._scoring.model import Insight, Model, Prediction
from lag_router._scoring.wrappers import own_words
from lag_router._telemetry import log_fallback
from lag_router._text import MAX_CHARACTERS, clip, trimmed
from lag_router._types import Complexity, Exchange, Flag, Odds, Signals


class Measurement(NamedTuple):
    """A message's raw signals, and what went wrong in getting them."""

    raw: Signals
    flags: tuple[Flag, ...]
    odds: Odds | None = None
    insight: Insight = Insight()


_UNREAD = Measurement(Signals(scope=0.0, depth=0.0, ambiguity=0.0), ("redaction_failed",))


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
    """Scores a message on its own, with no history and no policy. Get one as `router.scorer`."""

    def __init__(
        self, config: Config, providers: Mapping[str, Chain], embedder: Any, gateway: Gateway
    ) -> None:
        self._config = config
        self._chains = Chains(config, providers, embedder)
        self._gateway = gateway
        self._folder = config.model.folder
        self._trial: Model | None = None

    def score(self, message: str) -> Complexity:
        """The message's weighted signals, and their sum."""
        return self.score_batch([message])[0]

    def score_batch(self, messages: Iterable[str]) -> list[Complexity]:
        """Score many messages at once. Each gets the score that it would get alone."""
        measured = self._measure([*map(_alone, as_list(messages, "messages"))], set())
        return [self._config._weigh(each.raw) for each in measured]

    def trace(self, message: str) -> Trace:
        """Score a message, and show the raw signals, the tokens, the cues and the timings."""
        model, alone = self._model(), _alone(message)
        started = perf_counter()
        ((raw, flags, _, _),) = self._measure([alone], set())
        measured = perf_counter()
        seen = self._gateway.redacted(alone.text) or ""
        cues = find_cues(seen)
        seconds = {"signals": measured - started, "cues": perf_counter() - measured}
        return Trace(
            raw=raw,
            sigma=self._config.sigma,
            complexity=self._config._weigh(raw),
            flags=flags,
            tokens=model.pieces(seen),
            cues=cues,
            timings_ms={name: value * 1000 for name, value in seconds.items()},
        )

    @cached_property
    def _reads_history(self) -> bool:
        """Whether a model takes part that does. A provider gets the message alone."""
        is_replaced = not {"depth", "ambiguity"} <= self._chains.led_by_the_model
        return not is_replaced and encoder_manifest(self._folder).version > 1

    def _language(self, exchange: Exchange) -> str | None:
        safe = self._redacted(exchange)
        (prediction,) = self._predict([safe]) if safe else [None]
        return prediction.insight.language if prediction else None

    def _model(self) -> Model:
        return self._trial or load_model(self._folder)

    def _under(self, config: Config) -> Self:
        """The same model and providers, weighed by other settings."""
        changed = copy(self)
        changed._config = config
        return changed

    def _trying(self, model: Model) -> Self:
        """The same settings and providers, over a model that is only in memory."""
        changed = copy(self)
        changed._trial = model
        return changed

    def _measure(self, exchanges: Sequence[Exchange], timed_out: TimedOut) -> list[Measurement]:
        if not self._gateway.redacts:
            return self._read(exchanges, timed_out)
        safe = list(map(self._redacted, exchanges))
        measured = iter(self._read([*filter(None, safe)], timed_out))
        return [
            _unredacted(next(measured), given, seen) if seen else _UNREAD
            for given, seen in zip(exchanges, safe, strict=True)
        ]

    def _redacted(self, exchange: Exchange) -> Exchange | None:
        safe = self._gateway.all_redacted([exchange.text, *(text for _, text in exchange.turns)])
        if safe is None:
            return None
        roles = (role for role, _ in exchange.turns)
        return Exchange(safe[0], tuple(zip(roles, safe[1:], strict=True)))

    def _read(self, exchanges: Sequence[Exchange], timed_out: TimedOut) -> list[Measurement]:
        predictions = self._predict(exchanges)
        drafts = {
            at: self._draft(exchanges[at].text, prediction)
            for at, prediction in enumerate(predictions)
            if not (prediction and prediction.insight.language and self._chains.only_model)
        }
        if drafts:
            self._chains.run([*drafts.values()], self._config, self._gateway, timed_out)
        return [_measurement(each, drafts.get(at)) for at, each in enumerate(predictions)]

    def _draft(self, text: str, prediction: Prediction | None) -> Draft:
        if prediction is None:
            return Draft(text, {}, model_failed=self._chains.needs_model)
        if prediction.insight.language:
            is_english = prediction.insight.language == "en"
            return Draft(text, prediction.signals._asdict(), is_english=is_english)
        usable = {} if self._chains.only_model else {"scope": prediction.signals.scope}
        return Draft(text, usable, is_english=False, is_foreign=True)

    def _predict(self, exchanges: Sequence[Exchange]) -> Sequence[Prediction | None]:
        if not (exchanges and self._chains.needs_model):
            return [None] * len(exchanges)
        model, gateway = self._model(), self._gateway  # no fallback may hide a damaged file
        try:
            if gateway.cache or gateway.reports:
                return gateway.each("model", exchanges, model.predict)
            return model.predict(exchanges)
        except Exception as error:
            log_fallback("The model", error, "heuristics stand in")
            return [None] * len(exchanges)


class Scores:
    """The scores of one call to a router. Nothing is scored twice, or waited for twice."""

    def __init__(
        self, scorer: Scorer, known: Mapping[Exchange, Measurement], timed_out: Iterable[Hashable]
    ) -> None:
        self.new: dict[Exchange, Measurement] = {}
        self.timed_out: TimedOut = set(timed_out)
        self._scorer, self._known = scorer, known

    def __call__(self, exchanges: Sequence[Exchange]) -> list[Measurement]:
        new, known = self.new, self._known
        if missing := [e for e in dict.fromkeys(exchanges) if e not in new and e not in known]:
            new.update(zip(missing, self._scorer._measure(missing, self.timed_out), strict=True))
        return [new.get(exchange) or known[exchange] for exchange in exchanges]


def _measurement(prediction: Prediction | None, draft: Draft | None) -> Measurement:
    """The model's odds stand only while its own depth and ambiguity do."""
    if prediction is None:
        assert draft
        return Measurement(draft.raw, draft.flags)
    signals, odds, insight = prediction
    flags: tuple[Flag, ...] = ("truncated",) if insight.truncated else ()
    if draft is None:
        return Measurement(signals, flags, odds, insight)
    raw, flags = draft.raw, (*flags, *draft.flags)
    if draft.is_foreign:
        return Measurement(raw, flags)
    return Measurement(raw, flags, odds if raw[1:] == signals[1:] else None, insight)


def _unredacted(measured: Measurement, given: Exchange, seen: Exchange) -> Measurement:
    """The search needs the real words, so a borrowed placeholder gives way to what it hid."""
    said, shown = (" ".join(text for _, text in each.turns) for each in (given, seen))
    borrowed = measured.insight.borrowed
    real = [word for word in borrowed if word.casefold() in said.casefold()]
    if len(real) < len(borrowed):
        real += [trimmed(word) for word in said.split() if word not in shown]
    return measured._replace(insight=measured.insight._replace(borrowed=tuple(real)))


def _alone(message: str) -> Exchange:
    if not isinstance(message, str):
        raise InputError(f"The scorer takes a str, not {type(message).__name__}.")
    return Exchange(own_words(clip(message, MAX_CHARACTERS)))
