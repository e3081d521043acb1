"""The sections that steer a decision: rules, what hints add, tiers, modes and the envelope."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lag_router._config.sections import Count, NonNegative, Number, Section, Share
from lag_router._types import RESERVED_NAMES, Route, Tier


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _compiles(pattern: str) -> str:
    try:
        fits_anything = re.search(pattern, "")
    except re.error as error:
        raise ValueError(f"should hold regular expressions: {error}") from None
    if fits_anything:
        raise ValueError("should not hold a pattern that matches an empty text")
    return pattern


Words = Annotated[str, Field(pattern=r"\S")]


class Wording(Section):
    """Whole-word phrases and regular expressions. Neither minds the case."""

    phrases: Annotated[tuple[Words, ...], BeforeValidator(_listed)] = ()
    patterns: Annotated[
        tuple[Annotated[str, AfterValidator(_compiles)], ...], BeforeValidator(_listed)
    ] = ()

    @cached_property
    def expressions(self) -> tuple[re.Pattern[str], ...]:
        longest_first = sorted(self.phrases, key=len, reverse=True)
        escaped = (r"\s+".join(map(re.escape, phrase.split())) for phrase in longest_first)
        either = re.sub("['’]", "['’]", "|".join(escaped))
        whole_words = [rf"(?<!\w)(?:{either})(?!\w)"] if either else []
        return tuple(re.compile(each, re.IGNORECASE) for each in (*whole_words, *self.patterns))

    def is_in(self, text: str) -> bool:
        return any(expression.search(text) for expression in self.expressions)


class Addition(Section):
    """Depth is in look-ups and ambiguity a probability. Scope has no unit, so it is in load."""

    scope: Number = 0.0
    depth: Number = 0.0
    ambiguity: Number = 0.0


class Rule(Wording):
    route: Route | str | None = (
        None  # Config checks it, since it may be one of the application's own
    )
    add: Addition | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.expressions:
            raise ValueError("give phrases or patterns")
        if (self.route is None) == (self.add is None):
            raise ValueError("give either route or add")
        return self


class OwnRoute(Section):
    description: Words
    examples: Annotated[tuple[Words, ...], BeforeValidator(_listed)] = ()


def _by_name(routes: Any) -> Any:
    """A list of Routes, or of tables that each have a name, does as well as a table of them."""
    if not isinstance(routes, list | tuple):
        return routes
    fields = (getattr(each, "__dict__", each) for each in routes)
    tables = [dict(each) for each in fields if isinstance(each, Mapping)]
    named = {table.pop("name", None): table for table in tables}
    if None in named or len(named) < len(routes):
        raise ValueError("should each have a name of their own, and a description")
    return named


def _none_built_in(routes: dict[str, OwnRoute]) -> dict[str, OwnRoute]:
    for name in routes:
        if name.strip().lower() in RESERVED_NAMES:
            raise ValueError(f"the name {name!r} is built in, so give your route another")
    return routes


OwnRoutes = Annotated[
    dict[Words, OwnRoute], BeforeValidator(_by_name), AfterValidator(_none_built_in)
]


class HintEffects(Section):
    many_sources: Count = 3
    wide: Addition = Addition(scope=0.1)
    trace: Addition = Addition(depth=1.0)


class TierSettings(Section):
    """What the messages of one tier are given."""

    model: Words
    tools: bool = True
    context: Literal["minimal", "light", "full"] = "full"


class _Trivial(TierSettings):
    model: Words = "cheap"
    context: Literal["minimal", "light", "full"] = "minimal"


class _Simple(TierSettings):
    model: Words = "cheap"


class _Demanding(TierSettings):
    model: Words = "capable"


STANDARD_FROM = 0.85  # as a share of τ


class Tiers(Section):
    trivial: _Trivial = _Trivial()
    simple: _Simple = _Simple()
    standard: _Demanding = _Demanding()
    complex: _Demanding = _Demanding()
    standard_from: NonNegative = STANDARD_FROM
    difficult_from: Share = 0.5
    at_least: Tier = "trivial"


class Envelope(Section):
    tokens: Annotated[Count, Field(ge=200)] | None = None
    pinned_characters: Count = 8000
    folder_documents: Count = 5
    folder_characters: Count = 1500


MODES: dict[str, dict[str, Any]] = {
    "auto": {},
    "quick": {
        "tiers": {"trivial": {"tools": False}, "simple": {"tools": False, "context": "light"}}
    },
    "think": {"tiers": {"at_least": "complex"}, "reasoning": {"second_look": True}},
    "code": {"tiers": {"at_least": "standard"}, "routing": {"direct_below": 0}},
}
# The rest are set up once for a router, so no message can change them.
MODE_SECTIONS = (
    *("weights", "schedule", "routing", "rules", "hints", "tiers", "sources"),
    *("halting", "reasoning", "budget", "envelope"),
)
