"""The values that pass between the layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, computed_field

from lag_router import _html

Route = Literal["direct", "retrieve", "decompose", "clarify"]
ROUTES: tuple[Route, ...] = get_args(Route)
SEARCHING: tuple[Route, ...] = ("retrieve", "decompose")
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
    | Literal["tool_withheld", "call_refused", "gave_up"]
    | Literal["embedder_failed", "embedder_timeout"]
)
_GUESSES: frozenset[Flag] = frozenset({"scorer_failed", "unknown_language", "redaction_failed"})

# Text, or a list of parts such as {"type": "text", "text": ...} and {"type": "image_url", ...}.
Content = str | Sequence[Mapping[str, Any]]
History = Sequence[Mapping[str, Any]]
Provider = Callable[[str], float]


class Exchange(NamedTuple):
    """What a model reads in one pass, and so what its results are cached under."""

    text: str
    turns: tuple[tuple[str, str], ...] = ()  # each earlier turn's role and text, oldest first


class Signals(NamedTuple):
    """One number for each signal."""

    scope: float
    depth: float
    ambiguity: float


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

    route: Route
    reason: str
    complexity: Complexity = Complexity()
    flags: tuple[str, ...] = ()  # wider than Flag, so that a later release's decisions load
    tier: Tier = "standard"
    mode: str = "auto"
    search_in: SearchIn = "smart"
    sources: tuple[str, ...] = ()
    """The names of the sources to search, best first: one, unless others came close."""

    @property
    def source(self) -> str | None:
        """The best source's name. It is None with no sources, or where nothing is searched."""
        return self.sources[0] if self.sources else None

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types, which `Decision.model_validate` reads back."""
        named = {"source": self.source, "sources": list(self.sources)} if self.sources else {}
        named |= {} if self.search_in == "smart" else {"search_in": self.search_in}
        return self.model_dump(mode="json", exclude={"sources", "search_in"}) | named

    def _repr_html_(self) -> str:
        return _html.decision(self.to_dict())


def is_guess(flags: Sequence[str]) -> bool:
    """Whether the signals came from anything less than a reading of the message."""
    return not _GUESSES.isdisjoint(flags)


def amend(decision: Decision, *flags: Flag, remark: str = "", **changes: Any) -> Decision:
    """The one way in which a finished decision changes. `remark` carries its reason on."""
    if remark:
        changes["reason"] = f"{decision.reason.removesuffix('.')}{remark}."
    changes["flags"] = tuple(dict.fromkeys((*decision.flags, *flags)))
    return decision.model_copy(update=changes)


def fall_back(decision: Decision, because: str) -> Decision:
    """Send a decision whose route is not available to `retrieve`."""
    tier = "simple" if decision.tier == "trivial" else decision.tier
    remark = f", but {because}, so it goes to retrieve"
    return amend(decision, "route_unavailable", remark=remark, route="retrieve", tier=tier)
