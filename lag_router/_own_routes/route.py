"""A route that the application adds to the four built-in ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from lag_router._config import Config
from lag_router._errors import InputError, as_list
from lag_router._text import is_text
from lag_router._types import RESERVED_NAMES

MAX_TEXTS = 10_000  # descriptions and examples together


@dataclass(frozen=True)
class Route:
    """A destination of your own: what it is for, and about five messages that belong to it.

    It may be a request, such as "Wants to cancel", or a subject, such as "Questions about tax".
    """

    name: str
    description: str
    examples: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not is_text(self.name):
            raise InputError(f"A route's name should be some text, not {self.name!r:.60}.")
        if self.name.strip().lower() in RESERVED_NAMES:
            raise InputError(f"The name {self.name!r} is built in. Give your route another.")
        if not is_text(self.description):
            raise InputError(f"The route {self.name!r} has no description. Say what it is for.")
        examples = tuple(as_list(self.examples, f"The examples of {self.name!r}"))
        if not all(map(is_text, examples)):
            raise InputError(f"Each example of {self.name!r} should be a message, as a str.")
        object.__setattr__(self, "examples", examples)


def configured(config: Config) -> list[Route]:
    return [Route(name, each.description, each.examples) for name, each in config.routes.items()]


def joined(declared: Sequence[Route], given: Iterable[Route]) -> tuple[Route, ...]:
    """One that is already declared may be given again, as it is."""
    listed = as_list(given, "routes")
    for each in listed:
        if not isinstance(each, Route):
            raise InputError(
                "routes= takes a list of Route(name, description, examples), not of "
                f"{type(each).__name__}."
            )
    routes = (*(each for each in declared if each not in listed), *listed)
    # A file's labels are read in any letter case.
    for name, count in Counter(route.name.strip().lower() for route in routes).items():
        if count > 1:
            raise InputError(f"{count} routes are named {name!r}. Give each a name of its own.")
    if sum(1 + len(route.examples) for route in routes) > MAX_TEXTS:
        raise InputError(
            f"The routes have over {MAX_TEXTS:,} descriptions and examples. "
            "Five to twenty examples a route are enough, and `fit` learns from more."
        )
    return routes


def check_apart(routes: Iterable[str], sources: Collection[str]) -> None:
    """An old router answers with a name, which must mean one thing."""
    for name in routes:
        if name in sources:
            raise InputError(f"A route and a source are both named {name!r}. Rename one.")
