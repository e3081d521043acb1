"""What the application knows about one call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
)

from lag_router._errors import InputError
from lag_router._types import SearchIn

MAX_PINNED = 200


def _is_a_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            'should be a name such as "Europe/Lisbon" (Windows needs tzdata)'
        ) from None
    return name


def _listed(value: object) -> object:
    return () if value is None else [value] if isinstance(value, str) else value


def _documents(value: object) -> object:
    """A framework's document can be iterated too, which gives its fields."""
    return (
        [value]
        if isinstance(value, BaseModel) or not isinstance(value, Iterable)
        else _listed(value)
    )


# Texts, or a function from the question to them, which is called only if the tier wants them.
Notes = Annotated[tuple[str, ...] | Callable[..., Any], BeforeValidator(_listed)]


class Hints(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sources: Annotated[StrictInt, Field(ge=0)] | None = None  # in reach: 0 is nothing to search
    filtered: bool = False
    in_view: bool = False
    trace: bool = False
    mode: str | None = None
    search_in: SearchIn | None = None

    user: str | None = None
    timezone: Annotated[str, AfterValidator(_is_a_zone)] | None = None
    pinned: Annotated[
        tuple[Any, ...], BeforeValidator(_documents), Field(max_length=MAX_PINNED)
    ] = ()
    live: Notes = ()
    memory: Notes = ()

    @property
    def shows_a_document(self) -> bool:
        return self.in_view or bool(self.pinned)

    @property
    def has_context(self) -> bool:
        return bool(self.user or self.timezone or self.pinned or self.live or self.memory)


NO_HINTS = Hints()
GivenHints = Mapping[str, Any] | None


def read_hints(given: GivenHints) -> Hints:
    if given is None:
        return NO_HINTS
    if not isinstance(given, Mapping):
        raise InputError(f"hints= takes a dict, not {type(given).__name__}.")
    try:
        return Hints.model_validate({key: v for key, v in given.items() if v is not None})
    except ValidationError as error:
        # The value is left out, since it may be a user's text.
        first = error.errors()[0]
        name, should = first["loc"][0], first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            raise InputError(
                f"There is no hint {name!r:.60}. Use {', '.join(Hints.model_fields)}."
            ) from None
        raise InputError(f"The hint {name} is wrong: {should}.") from None
