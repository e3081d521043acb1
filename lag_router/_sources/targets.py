"""From a decision to its target: the application's branch, node or tool for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from lag_router._errors import InputError, raise_if_control_flow
from lag_router._own_routes.route import Route
from lag_router._sources.source import Key, check_distinct, name_of
from lag_router._telemetry import log_fallback
from lag_router._types import (
    RESERVED_NAMES,
    ROUTES,
    SEARCHING,
    Decision,
    Flag,
    OldChoice,
    amend,
    fall_back,
)

T = TypeVar("T")

ROLES = RESERVED_NAMES
_LONE = ""  # in place of a source's name, for a target that stands for none


@dataclass(frozen=True)
class Shortlist(Generic[T]):
    """A decision, and the targets that may serve it, by their names as sources."""

    decision: Decision
    targets: Mapping[str, T]
    has_parts: bool = False  # it was routed to decompose, so it may need several targets

    @property
    def is_open(self) -> bool:
        """Whether the application's own selector should have the last word."""
        flags = self.decision.flags
        is_close = "close_sources" in flags and "deferred" not in flags
        return len(self.targets) > 1 and (is_close or not self.decision.sources)

    @property
    def ranked(self) -> list[str]:
        """The targets that the decision has a reason to choose, best first."""
        sources = () if "no_keywords" in self.decision.flags else self.decision.sources
        return [name for name in sources if name in self.targets]

    def deferred_to(self, names: Sequence[str]) -> Self:
        return replace(self, decision=narrowed(self.decision, names, "deferred"))

    def after_selector_failed(self, error: Exception, instead: str, *, private: bool) -> Self:
        raise_if_control_flow(error)
        log_fallback("The selector", error, instead, private=private)
        return replace(self, decision=amend(self.decision, "selector_failed"))

    def settled(self) -> tuple[Decision, list[T]]:
        """The decision and its targets, best first. With nothing to go by, the first serves."""
        if _LONE in self.targets:
            return self.decision, [self.targets[_LONE]]
        decision = narrowed(self.decision, self.decision.sources or [next(iter(self.targets))])
        return decision, [self.targets[name] for name in decision.sources]


class Targets(Generic[T]):
    """`given` has a target for some of the ROLES, or a dict with one for each source.

    It has one for each of the application's own routes too. `noun` is what the framework calls a
    target.
    """

    def __init__(self, given: Mapping[str, T | Mapping[Any, T] | None], noun: str) -> None:
        self.keys: dict[str, list[Key]] = {}  # of the roles that have a dict
        self.serving: dict[str, dict[str, T]] = {}
        for role, target in given.items():
            if isinstance(target, Mapping):
                self.keys[role], self.serving[role] = list(target), by_name(target)
            elif target is not None:
                self.serving[role] = {_LONE: target}
        self.unserved: dict[str, str] = {
            route: f"there is no {route} {noun}" for route in ROUTES if route not in self.serving
        }

    def labelled(self) -> dict[str, T]:
        """For drawing. The lone targets come first."""
        return {
            f"{role}: {name}" if name else role: target
            for role in sorted(self.serving, key=self.keys.__contains__)
            for name, target in self.serving[role].items()
        }

    def choice_of(self, chosen: Collection[object], seconds: float) -> OldChoice:
        """What these targets serve. `retrieve` comes first, since it is the default."""
        for route in dict.fromkeys(("retrieve", *ROUTES, *self.serving)):
            named = self.serving.get(route, {}) if route != "off_topic" else {}
            if names := [name for each in chosen for name, t in named.items() if t == each]:
                has_rivals = route in SEARCHING and len(named) > 1
                return OldChoice(route, names[0] if has_rivals else None, seconds)
        return OldChoice("retrieve", None, seconds)

    def shortlist(self, decision: Decision, excluded: Collection[str]) -> Shortlist[T]:
        """`excluded` names the sources that `search_in` rules out. They are never a fallback."""
        if "off_topic" in decision.flags and (targets := self._for_off_topic(excluded)):
            return Shortlist(amend(decision, sources=()), targets)
        has_parts = decision.route == "decompose"
        if decision.route in self.unserved:
            decision = fall_back(decision, self.unserved[decision.route])
        targets = self.serving[decision.route]
        if decision.route in SEARCHING:
            targets = {name: target for name, target in targets.items() if name not in excluded}
        if not targets:
            raise InputError(
                "search_in rules out every source for this message. Add a direct branch or tool "
                "for it to go to, or mark a source with Source(..., external=True)."
            )
        return Shortlist(decision, targets, has_parts)

    def _for_off_topic(self, excluded: Collection[str]) -> dict[str, T]:
        """One may be a source's own target too, or a node that is named after a source."""
        shut = [t for each in self.serving.values() for name, t in each.items() if name in excluded]
        offered = self.serving.get("off_topic", {})
        return {name: t for name, t in offered.items() if t not in (*shut, *excluded)}


def by_name(targets: Mapping[Any, T]) -> dict[str, T]:
    if not targets:
        raise InputError("There are no sources to choose from. Give at least one.")
    check_distinct(map(name_of, targets))
    return {name_of(key): target for key, target in targets.items()}


def own_targets(
    given: object, declared: Collection[str], noun: str
) -> tuple[list[Route], dict[str, Any]]:
    """The Routes among the keys of `routes=`, and the target for each route's name."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"routes= takes a dict from each Route, or its name, to its {noun}.")
    keys, targets = list(given or {}), list((given or {}).values())
    for key in keys:
        if not isinstance(key, Route) and key not in declared:
            raise InputError(
                f"The router has no route of its own named {key!r:.60}. Give Route(name, "
                "description, examples) in its place, or router=Router(routes=[...]) with it."
            )
    names = [key.name if isinstance(key, Route) else key for key in keys]
    named = dict(zip(names, targets, strict=True))
    for name in (*declared, *names):
        if names.count(name) > 1:
            raise InputError(f"Several routes are named {name!r}. Give each a name of its own.")
        if named.get(name) in (None, "", [], ()):
            raise InputError(f"The route {name!r} has no {noun}. Give routes={{{name!r}: ...}}.")
    return [key for key in keys if isinstance(key, Route)], named


def narrowed(decision: Decision, sources: Sequence[str], *flags: Flag) -> Decision:
    """The decision as it is carried out."""
    if tuple(sources) == decision.sources and not flags:
        return decision
    remark = f"; in the end, {' and '.join(sources)}"
    return amend(decision, *flags, remark=remark, sources=tuple(sources))
