"""Joins the things that an application searches with to the sources that they stand for."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from lag_router._errors import InputError
from lag_router._routing.chooser import Chooser
from lag_router._routing.router import Router
from lag_router._routing.sources import Source, check_distinct, checked
from lag_router._types import SEARCHING, Decision, Route

T = TypeVar("T")
Key = Source | str  # a str names one of the router's own sources


def name_of(key: Key) -> str:
    if not isinstance(key, Source | str):
        raise InputError(f"A key should be a Source or the name of one, not {type(key).__name__}.")
    return key.name if isinstance(key, Source) else key


def by_name(targets: Mapping[Any, T]) -> dict[str, T]:
    if not targets:
        raise InputError("There are no sources to choose from. Give at least one.")
    check_distinct(map(name_of, targets))
    return {name_of(key): target for key, target in targets.items()}


def choosing_among(router: Router, keys: Iterable[Key], embedder: Any = None) -> Router:
    """The router, with just these sources. Its own embedder and vectors are used if it has any."""
    chooser = router._chooser
    sources = checked(dict.fromkeys(_source(key, chooser) for key in keys).keys())
    if chooser.embedder is not None:
        embedder = chooser.embedder
    if embedder is chooser.embedder and all(chooser.get(s.name) == s for s in sources):
        return router._choosing_with(chooser.among([source.name for source in sources]))
    gateway = router._decider.gateway
    return router._choosing_with(
        Chooser(sources, embedder, chooser.selector, router.config, gateway)
    )


def choosing_by_route(
    router: Router,
    retrieve: Collection[Key],
    decompose: Collection[Key],
    embedder: Any,
    unserved: Mapping[Route, str],
) -> Router:
    """Each route chooses among its own sources, or if it has none, among the other's.

    `unserved` says why a route has no target. A message that has no source yet, being direct or
    unclear, then falls to `retrieve` in time to get one.
    """
    router = choosing_among(router, [*retrieve, *decompose], embedder)
    chooser = router._chooser.among([*map(name_of, retrieve or decompose)], ["retrieve"])
    chooser = chooser.among([*map(name_of, decompose or retrieve)], ["decompose"])
    early = {route: why for route, why in unserved.items() if route not in SEARCHING}
    return router._deciding_by(replace(router._decider, chooser=chooser, unserved=early))


def is_undecided(decision: Decision) -> bool:
    return "close_sources" in decision.flags and "deferred" not in decision.flags


def narrowed(decision: Decision, sources: Sequence[str], *flags: str) -> Decision:
    """The decision as it is carried out."""
    if tuple(sources) == decision.sources and not flags:
        return decision
    reason = f"{decision.reason.removesuffix('.')}; in the end, {' and '.join(sources)}."
    return decision.model_copy(
        update={"sources": tuple(sources), "flags": (*decision.flags, *flags), "reason": reason}
    )


def _source(key: Key, chooser: Chooser) -> Source:
    source = key if isinstance(key, Source) else chooser.get(name_of(key))
    if source is None:
        raise InputError(
            f"The router has no source named {key!r:.60}. Give Source({key!r:.60}, description) "
            "in its place, or pass router=Router(sources=[...]) with one of that name."
        )
    return source
