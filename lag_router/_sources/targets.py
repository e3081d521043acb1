"""Joins the things that an application searches with to the sources that they stand for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from lag_router._errors import InputError
from lag_router._sources.source import check_distinct, name_of
from lag_router._types import Decision, Flag, amend

T = TypeVar("T")


def by_name(targets: Mapping[Any, T]) -> dict[str, T]:
    if not targets:
        raise InputError("There are no sources to choose from. Give at least one.")
    check_distinct(map(name_of, targets))
    return {name_of(key): target for key, target in targets.items()}


def unexcluded(targets: Mapping[str, T], excluded: Collection[str]) -> dict[str, T]:
    """What an application searches with, by source. It must never fall back on one of the rest."""
    left = {name: target for name, target in targets.items() if name not in excluded}
    if not left:
        raise InputError(
            "search_in rules out every source for this message. Add a direct branch or tool for "
            "it to go to, or mark a source with Source(..., external=True)."
        )
    return left


def is_undecided(decision: Decision) -> bool:
    return "close_sources" in decision.flags and "deferred" not in decision.flags


def narrowed(decision: Decision, sources: Sequence[str], *flags: Flag) -> Decision:
    """The decision as it is carried out."""
    if tuple(sources) == decision.sources and not flags:
        return decision
    remark = f"; in the end, {' and '.join(sources)}"
    return amend(decision, *flags, remark=remark, sources=tuple(sources))
