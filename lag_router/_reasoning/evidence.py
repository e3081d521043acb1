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
from lag_router._reasoning.services import Call, Flow, Service, Together
from lag_router._scoring.embeddings import BATCH
from lag_router._text import clip

_MAX_PASSAGES = 200  # from one search
_COMPARED_CHARACTERS = 4000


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
    ranked: tuple[Passage, ...] = ()
    """The searches' passages, if something has judged them all."""

    @property
    def sources(self) -> tuple[Passage, ...]:
        return self.ranked or best_first(search.passages for search in self.searches)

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
            sources, flags = yield from run.call("sources", run.choose_sources, query)
        except Exception as error:
            return _failed(run, error)
        run.flags.update(flags)
    searches = yield Together([_search_in(run, source, query) for source in sources])
    errors = [search.error for search in searches]
    found = best_first(search.passages for search in searches)
    return Search(found, errors[0] if errors and all(errors) else None, sources)


def _search_in(run: Run, source: str | None, query: str) -> Flow[Search]:
    try:
        retriever = run.services.search[source]
        found = _as_passages((yield from run.call(("search", source), retriever, query)))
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
        self._embedded: dict[str, Any] = {}  # each text's unit vector

    def add_wave(self, passages: Sequence[Passage]) -> Flow[bool]:
        """Return whether the wave is saturated."""
        gamma, earlier = self._run.config.halting.gamma, list(self._earlier)
        texts = dict.fromkeys(clip(passage.text, _COMPARED_CHARACTERS) for passage in passages)
        new = [text for text in texts if text not in self._earlier]
        self._earlier |= texts
        if not (new and earlier) or gamma == 1:
            return is_saturated(list(texts), earlier, gamma)
        # The sums are calls too, so that they are done off the event loop.
        if (embed := self._run.services.embed) is not None:
            try:
                yield from self._embed(embed, [*earlier, *new])
                return bool((yield Call(self._are_all_near, (new, earlier, gamma))))
            except Exception as error:
                self._run.note("embedder", error, "token counts stand in")
        return bool((yield Call(is_saturated, (new, earlier, gamma))))

    def _embed(self, embed: Service, texts: list[str]) -> Flow[None]:
        missing = [text for text in texts if text not in self._embedded]
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            rows = yield from self._run.call("embedder", embed, batch)
            self._embedded |= dict(zip(batch, (yield Call(_unit_rows, (rows,))), strict=True))

    def _are_all_near(self, new: list[str], earlier: list[str], gamma: float) -> bool:
        import numpy as np  # it is slow to import

        ours, theirs = ([self._embedded[text] for text in texts] for texts in (new, earlier))
        return bool((np.einsum("nd,ed->ne", ours, theirs).max(axis=1) > gamma).all())


def _unit_rows(rows: Iterable[Any]) -> Any:
    import numpy as np

    vectors = np.array([np.asarray(row, float) for row in rows])
    if not np.isfinite(lengths := np.linalg.norm(vectors, axis=1, keepdims=True)).all():
        raise ValueError("An embedding is not finite.")
    return vectors / np.where(lengths, lengths, 1)


def is_saturated(wave: Sequence[str], earlier: Sequence[str], gamma: float) -> bool:
    """Whether every text of the wave has a cosine above γ with an earlier one, by token counts."""
    if not (wave and earlier) or gamma == 1:
        return False
    if not (new := set(wave).difference(earlier)):
        return True
    known = list(map(_unit_counts, earlier))
    return all(any(_dot(a, b) > gamma for b in known) for a in map(_unit_counts, new))


def _unit_counts(text: str) -> dict[str, float]:
    counts = Counter(re.findall(r"\w+", text.lower()))
    length = math.hypot(*counts.values())
    return {token: count / length for token, count in counts.items()}


def _dot(a: Mapping[str, float], b: Mapping[str, float]) -> float:
    return sum(a[token] * b[token] for token in a.keys() & b.keys())
