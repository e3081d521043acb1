"""Chains of providers: the first is always asked, and the next if that fails or is in doubt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from lag_router._calls import awaited, side_by_side
from lag_router._config import Config
from lag_router._english.cues import heuristic_ambiguity, heuristic_depth
from lag_router._errors import InputError
from lag_router._scoring.embeddings import EmbeddingVariance
from lag_router._scoring.gateway import Gateway, TimedOut
from lag_router._scoring.llm import LLMDepth
from lag_router._telemetry import log_fallback
from lag_router._text import MAX_CHARACTERS, clip
from lag_router._types import Flag, Provider, Route, Signals

Chain = Provider | Sequence[Provider | Literal["model", "heuristic", "embedder"]]

_SIDE_BY_SIDE = 12
_HEURISTICS: dict[str, Provider] = {"depth": heuristic_depth, "ambiguity": heuristic_ambiguity}
_DECIDED_BY: dict[Route, tuple[str, ...]] = {
    "clarify": ("ambiguity",),
    "direct": ("depth",),
    "decompose": ("scope", "depth"),
}


class Link(NamedTuple):
    signal: str
    position: int
    provider: Provider | None  # None is the model, which has already read the whole batch


@dataclass
class Draft:
    """A message on its way down the chains."""

    text: str
    from_model: Mapping[str, float]
    is_english: bool = True  # as far as is known
    is_foreign: bool = False  # to the model
    model_failed: bool = False
    values: dict[str, float] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    open: set[str] = field(default_factory=lambda: set(Signals._fields))
    """The signals that the next provider is asked for."""

    @property
    def raw(self) -> Signals:
        """Heuristics fill any gap. Their word lists judge English only."""
        text = self.text if self.is_english else ""
        gaps = {name: f(text) for name, f in _HEURISTICS.items() if name not in self.values}
        return Signals(**{"scope": 0.0, **gaps, **self.values})

    @property
    def flags(self) -> tuple[Flag, ...]:
        gaps = set(Signals._fields) - self.values.keys()
        failed = set(Signals._fields) if self.model_failed else self.failed
        raised: dict[Flag, object] = {
            "unknown_language": self.is_foreign and gaps - failed,
            "scorer_failed": gaps & failed,
            "provider_failed": failed and not gaps & failed,
        }
        return tuple(flag for flag, applies in raised.items() if applies)


class Chains:
    def __init__(self, config: Config, given: Mapping[str, Chain], embedder: Any) -> None:
        links = [
            Link(signal, position, _provider(signal, each, embedder))
            for signal in Signals._fields
            for position, each in enumerate(
                _listed(signal, given.get(signal, getattr(config.providers, signal)))
            )
        ]
        self.needs_model = any(link.provider is None for link in links)
        self.replaced = frozenset(link.signal for link in links if link.provider is not None)
        self.led_by_the_model = {link.signal for link in links if link[1:] == (0, None)}
        self.only_model = not self.replaced
        self._rounds = [
            [link for link in links if link.position == position]
            for position in range(max(link.position for link in links) + 1)
        ]

    def run(
        self, drafts: list[Draft], config: Config, gateway: Gateway, timed_out: TimedOut
    ) -> None:
        def ask(draft: Draft, link: Link) -> None:
            try:
                draft.values[link.signal] = _value(link, draft.text, config, gateway, timed_out)
                draft.open.discard(link.signal)
            except Exception as error:
                log_fallback(f"The {link.signal} provider", error, "the next one stands in")
                draft.failed.add(link.signal)

        for links in self._rounds:
            slow = []
            for draft in drafts:
                if links[0].position:
                    draft.open |= _in_doubt(draft.raw, config)
                for link in (link for link in links if link.signal in draft.open):
                    is_barred = config.reasoning.one_call and isinstance(link.provider, LLMDepth)
                    if link.provider in _HEURISTICS.values():
                        ask(draft, link)
                    elif link.provider is not None and not is_barred:
                        slow.append(partial(ask, draft, link))
                    elif link.signal in draft.from_model:
                        draft.values[link.signal] = draft.from_model[link.signal]
                        draft.open.discard(link.signal)
            side_by_side(slow, _SIDE_BY_SIDE)


def _in_doubt(raw: Signals, config: Config) -> set[str]:
    close_calls = config._close_calls(raw, config._weigh(raw).total)
    return {signal for route in close_calls for signal in _DECIDED_BY[route]}


def _value(link: Link, text: str, config: Config, gateway: Gateway, timed_out: TimedOut) -> float:
    provider, text = link.provider, clip(text, MAX_CHARACTERS)
    assert provider is not None
    timeout = None if provider in _HEURISTICS.values() else config.providers.timeout

    def ask(_: list[str]) -> list[float]:
        signal = awaited(provider(text), timeout)
        if not 0 <= signal < math.inf:
            raise ValueError(f"A signal is finite and not negative; got {signal}.")
        return [float(signal)]

    name = getattr(provider, "__name__", type(provider).__name__)  # in metrics and spans
    return gateway.each(name, [text], ask, timeout, timed_out, (link.signal, link.position))[0]


def _listed(signal: str, chain: Any) -> Sequence[Any]:
    listed = chain if isinstance(chain, list | tuple) else [chain]
    if not listed:
        raise InputError(f"{signal}= is an empty list. Give at least one provider.")
    return listed


def _provider(signal: str, given: Any, embedder: Any) -> Provider | None:
    if callable(given):
        provider: Provider = given
        return provider
    other = "heuristic" if signal in _HEURISTICS else "embedder"
    if given == "model":
        return None
    if given != other:
        raise InputError(
            f'{signal}= takes a function from a str to a number, "model", "{other}", or a list of '
            f"those, not {given!r:.60}."
        )
    if other == "embedder" and embedder is None:
        raise InputError('The scope provider "embedder" needs embedder= or [providers.embedder].')
    return _HEURISTICS.get(signal) or EmbeddingVariance(embedder)
