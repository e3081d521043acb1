"""The values that pass between the layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field, computed_field

from lag_router import _html

Route = Literal["direct", "retrieve", "decompose", "clarify"]
ROUTES: tuple[Route, ...] = get_args(Route)
"""The four built-in routes: "direct", "retrieve", "decompose" and "clarify"."""
SEARCHING: tuple[Route, ...] = ("retrieve", "decompose")
RESERVED_NAMES = (*ROUTES, "off_topic")  # which no route of the application's may take
Tier = Literal["trivial", "simple", "standard", "complex"]
TIERS: tuple[Tier, ...] = get_args(Tier)
SearchIn = Literal["smart", "internal", "external"]
Relation = Literal["clarified", "accepted_offer", "follow_up"]  # of a message to its history
# All that a decision's `flags` may hold.
Flag = (
    Relation
    | Literal["truncated", "unknown_language", "scorer_failed", "provider_failed"]
    | Literal["redaction_failed", "mode_set", "rule", "nothing_to_search", "off", "shadow"]
    | Literal["arbitrated", "arbiter_failed", "escalated", "route_unavailable", "second_look"]
    | Literal["off_topic", "close_sources", "deferred", "selector_failed", "no_keywords"]
    | Literal["tool_withheld", "call_refused", "gave_up", "own_route"]
    | Literal["embedder_failed", "embedder_timeout"]
)
_GUESSES: frozenset[Flag] = frozenset({"scorer_failed", "unknown_language", "redaction_failed"})

# Text, or a list of parts such as {"type": "text", "text": ...} and {"type": "image_url", ...}.
Content = str | Sequence[Mapping[str, Any]]
History = Sequence[Any]  # dicts with a role and content, or either framework's messages
Provider = Callable[[str], float]


class Exchange(NamedTuple):
    """What a model reads in one pass, and so what its results are cached under."""

    text: str
    turns: tuple[tuple[str, str], ...] = ()  # each earlier turn's role and text, oldest first


class OldChoice(NamedTuple):
    """Where the router that we are to replace has sent a message."""

    route: str
    source: str | None = None
    seconds: float = 0.0  # that it took to choose


class Signals(NamedTuple):
    """One number for each signal."""

    scope: float
    depth: float
    ambiguity: float


class Odds(NamedTuple):
    """A model's calibrated probabilities."""

    unclear: float
    searches: float  # if it is clear
    searches_again: float  # if it searches

    def of_routes(self) -> dict[Route, float]:
        clear = 1 - self.unclear
        return {
            "direct": clear * (1 - self.searches),
            "retrieve": clear * self.searches * (1 - self.searches_again),
            "decompose": clear * self.searches * self.searches_again,
            "clarify": self.unclear,
        }


class Complexity(BaseModel):
    """A message's cognitive load: each signal after σ and its weight, and their sum."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    scope: float = 0.0
    depth: float = 0.0
    ambiguity: float = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total(self) -> float:
        """CL(q). It is always derived, so a stored total can't disagree with its parts."""
        return self.scope + self.depth + self.ambiguity


class Decision(BaseModel):
    """Where a message goes, and why."""

    model_config = ConfigDict(frozen=True)

    route: str
    """One of ROUTES, or the name of a Route that the router was given."""
    reason: str
    complexity: Complexity = Complexity()
    flags: tuple[str, ...] = ()  # wider than Flag, so that a later release's decisions load
    tier: Tier = "standard"
    mode: str = "auto"
    search_in: SearchIn = "smart"
    sources: tuple[str, ...] = ()
    """The names of the sources to search, best first: one, unless others came close."""
    query: str = Field(default="", repr=False)  # a logged decision must not show a user's text
    """What to search for: the person's own words, and those of the history that they lean on."""
    confidence: float | None = None
    """The calibrated probability that the route is right. It is None where no model decided."""
    difficulty: float | None = None
    """From 0 to 1, how likely a small LLM is to fail at it. It sets the tier, not the route."""

    @property
    def source(self) -> str | None:
        """The best source's name. It is None with no sources, or where nothing is searched."""
        return self.sources[0] if self.sources else None

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types, which `Decision.model_validate` reads back."""
        named = {"source": self.source, "sources": list(self.sources)} if self.sources else {}
        named |= {} if self.search_in == "smart" else {"search_in": self.search_in}
        return self.model_dump(mode="json", exclude={"sources", "search_in"}) | named

    def _without_text(self) -> dict[str, Any]:
        """For a trace or a report, where a user's words don't belong."""
        return {name: value for name, value in self.to_dict().items() if name != "query"}

    def _repr_html_(self) -> str:
        return _html.decision(self.to_dict())


def is_guess(flags: Sequence[str]) -> bool:
    """Whether the signals came from anything less than a reading of the message."""
    return not _GUESSES.isdisjoint(flags)


def amend(decision: Decision, *flags: Flag, remark: str = "", **changes: Any) -> Decision:
    """The one way in which a finished decision changes. `remark` carries its reason on."""
    if remark:
        changes["reason"] = f"{decision.reason.removesuffix('.')}{remark}."
    if changes.get("route", decision.route) != decision.route:
        changes["confidence"] = None
    changes["flags"] = tuple(dict.fromkeys((*decision.flags, *flags)))
    return decision.model_copy(update=changes)


def fall_back(decision: Decision, because: str) -> Decision:
    """Send a decision whose route is not available to `retrieve`."""
    tier = "simple" if decision.tier == "trivial" else decision.tier
    remark = f", but {because}, so it goes to retrieve"
    return amend(decision, "route_unavailable", remark=remark, route="retrieve", tier=tier)
