"""The places that a message can be searched in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lag_router._errors import InputError, as_list
from lag_router._text import is_text

MAX_TEXTS = 100_000  # descriptions and examples together


@dataclass(frozen=True)
class Source:
    """A place to search: what it holds, and a few questions that it answers.

    `external` marks one that sends the question outside the organisation, such as a web search.
    """

    name: str
    description: str
    examples: Sequence[str] = ()
    external: bool = False

    def __post_init__(self) -> None:
        if not is_text(self.name):
            raise InputError(f"A source's name should be some text, not {self.name!r:.60}.")
        if not is_text(self.description):
            raise InputError(f"The source {self.name!r} has no description. Say what it holds.")
        examples = tuple(as_list(self.examples, f"The examples of {self.name!r}"))
        if not all(map(is_text, examples)):
            raise InputError(f"Each example of {self.name!r} should be a question, as a str.")
        object.__setattr__(self, "examples", examples)


Key = Source | str  # a str names one of the router's own sources


def name_of(key: Key) -> str:
    if not isinstance(key, Source | str):
        raise InputError(f"A key should be a Source or the name of one, not {type(key).__name__}.")
    return key.name if isinstance(key, Source) else key


def checked(sources: Iterable[Source]) -> tuple[Source, ...]:
    listed = as_list(sources, "sources")
    for each in listed:
        if not isinstance(each, Source):
            raise InputError(
                f"sources= takes a list of Source(name, description), not of {type(each).__name__}."
            )
    check_distinct(source.name for source in listed)
    if sum(1 + len(source.examples) for source in listed) > MAX_TEXTS:
        raise InputError(
            f"The sources have over {MAX_TEXTS:,} descriptions and examples. "
            "Five to twenty examples a source are enough."
        )
    return tuple(listed)


def check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} sources are named {name!r}. Give each a name of its own.")
