"""Searching, what the searches found, and γ: has a wave of them found anything new?"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from lag_router._errors import InputError
from lag_router._reasoning.answer import HALTS, Halt, Passage, Step, best_first
from lag_router._reasoning.run import DeadlineError, Run
from lag_router._reasoning.services import Flow, Service, Together
from lag_router._text import clip

_MAX_PASSAGES = 200  # from one search
_COMPARED_CHARACTERS = 4000

Vector = Mapping[Any, float]


class Search(NamedTuple):
    passages: tuple[Passage, ...] = ()
    error: Exception | None = None
    sources: tuple[str, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [passage.text for passage in self.passages]


class Evidence(NamedTuple):
    searches: Sequence[Search] = ()
    steps: Sequence[Step] = ()
    halts: frozenset[Halt] = frozenset()

    @property
    def sources(self) -> tuple[Passage, ...]:
        return best_first(search.passages for search in self.searches)

    @property
    def halt(self) -> Halt:
        halts = {*self.halts, *(halt_for(s.error) for s in self.searches if s.error), "done"}
        if self.searches and not self.sources:
            halts.add("no_evidence")
        return min(halts, key=HALTS.index)


def halt_for(error: Exception) -> Halt:
    return "deadline" if isinstance(error, DeadlineError) else "error"


def search_for(run: Run, query: str, sources: tuple[str, ...] = ()) -> Flow[Search]:
    """Where there are several retrievers, ask those of `sources`, or else choose."""
    query = clip(query, run.config.budget.query)
    if not run.may_search:
        return Search()
    if not run.chooses_sources:
        return (yield from _search_in(run, None, query))
    if not sources:
        try:
            sources, flags = yield from run.call(run.choose_sources, query)
        except Exception as error:
            return _failed(run, error)
        run.flags.update(flags)
    searches = yield Together([_search_in(run, source, query) for source in sources])
    errors = [search.error for search in searches]
    found = best_first(search.passages for search in searches)
    return Search(found, errors[0] if errors and all(errors) else None, sources)


def _search_in(run: Run, source: str | None, query: str) -> Flow[Search]:
    try:
        found = _as_passages((yield from run.call(run.services.search[source], query)))
    except Exception as error:
        return _failed(run, error)
    return Search(tuple(replace(p, source=source) for p in found) if source else found)


def _failed(run: Run, error: Exception) -> Search:
    run.note("search", error, "going on without it")
    return Search(error=error)


def _as_passages(found: Any) -> tuple[Passage, ...]:
    if isinstance(found, Iterable) and not isinstance(found, str | bytes | Mapping):
        items = [Passage(p) if isinstance(p, str) else p for p in islice(found, _MAX_PASSAGES)]
        if all(isinstance(item, Passage) for item in items):
            return tuple(items)
        found = next(item for item in items if not isinstance(item, Passage))
    raise InputError(
        f"The retriever gave {type(found).__name__}. It should return a list of "
        "Passage(text=..., id=...). For a framework's retriever, use LagChain or LagQueryEngine."
    )


class Saturation:
    """Compares passages, never questions: "revenue in 2022" and "… in 2023" are nearly equal."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._earlier: dict[str, None] = {}
        self._embedded: dict[str, Vector] = {}

    def add_wave(self, passages: Sequence[Passage]) -> Flow[bool]:
        """Return whether the wave is saturated."""
        gamma, earlier = self._run.config.halting.gamma, list(self._earlier)
        texts = dict.fromkeys(clip(passage.text, _COMPARED_CHARACTERS) for passage in passages)
        new = [text for text in texts if text not in self._earlier]
        self._earlier |= texts
        vectors = None
        if new and earlier and gamma < 1 and (embed := self._run.services.embed) is not None:
            vectors = yield from self._embed(embed, [*earlier, *new])
        return is_saturated(list(texts), earlier, gamma, vectors)

    def _embed(self, embed: Service, texts: list[str]) -> Flow[Mapping[str, Vector] | None]:
        missing = [text for text in texts if text not in self._embedded]
        try:
            rows = yield from self._run.call(embed, missing)
            vectors = [_unit(dict(enumerate(map(float, row)))) for row in rows]
            self._embedded |= dict(zip(missing, vectors, strict=True))
        except Exception as error:
            self._run.note("embedder", error, "token counts stand in")
            return None
        return self._embedded


def is_saturated(
    wave: Sequence[str],
    earlier: Sequence[str],
    gamma: float,
    vectors: Mapping[str, Vector] | None = None,
) -> bool:
    """Whether every text of the wave has a cosine above γ with an earlier one."""
    if not (wave and earlier) or gamma == 1:
        return False
    new = set(wave).difference(earlier)
    vectors = vectors or {
        t: _unit(Counter(re.findall(r"\w+", t.lower()))) for t in {*new, *earlier}
    }
    return all(any(_dot(vectors[a], vectors[b]) > gamma for b in earlier) for a in new)


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector.values()) or 1.0
    if not math.isfinite(length):
        raise ValueError("An embedding is not finite.")
    return {key: value / length for key, value in vector.items()}


def _dot(a: Vector, b: Vector) -> float:
    return sum(value * b.get(key, 0.0) for key, value in a.items())
