"""What the loop can ask for, and how it asks.

The loop does no I/O. It is a generator, a flow, that yields a request and is sent the result or
thrown the exception. One driver serves it with threads and one with tasks, so they can't drift.
"""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from lag_router._calls import HungCalls
from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._reasoning.answer import Event
from lag_router._types import TIERS, Tier

T = TypeVar("T")
Service = Callable[..., Any]  # sync or async
Models = Service | Mapping[str, Service]  # one LLM, or one for each tier


@dataclass(frozen=True)
class Services:
    """The application's functions. Where one is None, the loop does without."""

    search: Mapping[str | None, Service]
    """A retriever for each source, or a lone one under None."""
    write: Models | None = None
    clarify: Models | None = None
    plan: Models | None = None
    read: Models | None = None
    rewrite: Models | None = None
    look: Models | None = None
    planner: Service | None = None
    """In place of `plan` and its prompt, as `reader` is of `read`."""
    reader: Service | None = None
    embed: Service | None = None
    count_tokens: Callable[[str], int] | None = None
    span: Service | None = None
    """span(question, work) runs one step, so that a trace can show it as a whole."""

    @property
    def can_plan(self) -> bool:
        return self.planner is not None or self.plan is not None

    def for_one_call(self) -> "Services":
        """Without all that is, or may be, an LLM call before the final one."""
        return Services(
            self.search,
            self.write,
            embed=self.embed,
            count_tokens=self.count_tokens,
            span=self.span,
        )


class Call(NamedTuple):
    """Call a function. If it returns an iterator, the result is a list of the items."""

    function: Service
    arguments: tuple[Any, ...]
    timeout: float | None = None
    hung: HungCalls | None = None


class Write(NamedTuple):
    """Make the call, and pass on what may be shown of each piece as a token event."""

    call: Call
    text_of: Callable[[Any], str]


class Together(NamedTuple):
    """Run flows side by side, and give back their results in order. They can't yield events."""

    flows: Sequence["Flow[Any]"]


class Inside(NamedTuple):
    """Hand `wrapper` a function that runs the flow, and give back what it returns."""

    wrapper: Service
    flow: "Flow[Any]"


Request = Call | Write | Together | Inside | Event
Flow = Generator[Request, Any, T]


class CallTimeoutError(TimeoutError):
    def __init__(self, seconds: float | None) -> None:
        super().__init__(
            f"No reply within {seconds} s. Raise halting.timeout if that is too short."
        )


def model_for(models: Models, tier: Tier, config: Config) -> Service:
    return models[nearest_key(models, tier, config)] if isinstance(models, Mapping) else models


def nearest_key(keys: Collection[str], tier: Tier, config: Config) -> str:
    """A tier with no model takes the nearest above it, or else the nearest below."""
    at = TIERS.index(tier)
    by_nearness = (own_key(keys, each, config) for each in (*TIERS[at:], *TIERS[:at][::-1]))
    return next(filter(None, by_nearness), next(iter(keys)))


def own_key(keys: Collection[str], tier: Tier, config: Config) -> str | None:
    """A model is given under its tier's name, or under the name that the config gives the tier."""
    return next((k for k in (tier, getattr(config.tiers, tier).model) if k in keys), None)


def known_keys(config: Config) -> list[str]:
    overlays = [overlay.get("tiers", {}) for overlay in config.modes.values()]
    tables = [config.tiers.model_dump(), *overlays]
    named = (table.get(tier, {}).get("model") for table in tables for tier in TIERS)
    return list(dict.fromkeys([*filter(None, named), *TIERS]))


def check_keys(name: str, models: object, config: Config) -> None:
    if not isinstance(models, Mapping):
        return
    known = known_keys(config)
    if not models or not set(models) <= set(known):
        raise InputError(f"{name}= takes one model, or a dict with keys among {', '.join(known)}.")


def for_each(models: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert one model, or each of a dict of them."""
    if isinstance(models, Mapping):
        return {key: convert(model) for key, model in models.items()}
    return None if models is None else convert(models)
