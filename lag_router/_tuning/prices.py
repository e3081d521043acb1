"""What a cost is worked out from: the user's prices, and what we assume of their application."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._reasoning.services import known_keys

_Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]
_Tokens = Annotated[int, Field(ge=1, le=100_000)]
_Few = Annotated[int, Field(ge=1, le=50)]


class Price(NamedTuple):
    """Of a million tokens, in any currency."""

    input: _Amount
    output: _Amount

    def of(self, sent: int, written: int) -> float:
        return (sent * self.input + written * self.output) / 1e6


class Assumptions(BaseModel):
    """What a file of messages can't tell us."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    passages: _Few = Field(4, description="Pieces of your documents that a search finds")
    passage_tokens: _Tokens = Field(200, description="Tokens in a passage")
    answer_tokens: _Tokens = Field(200, description="Tokens in an answer")
    steps: _Few = Field(
        2, description="Further searches where several are needed, unless a hops column gives them"
    )
    unanswered: float = Field(
        0.0, ge=0, le=1, description="If an LLM checks each search, the share that it rejects"
    )
    arbiter: bool = Field(False, description="Whether an LLM settles the router's close calls")
    router_tokens: _Tokens = Field(300, description="Tokens in an LLM router's instruction")
    router_model: str = Field(description="The model of an LLM router, and of an arbiter")
    single_model: str = Field(description="The model for every message where nothing routes")


def checked_prices(given: Mapping[str, Sequence[float]] | None, config: Config) -> dict[str, Price]:
    """They go by the names that a chain's `llm=` takes."""
    if not isinstance(given, Mapping | None):
        raise InputError('prices takes a dict by model, such as {"cheap": (0.1, 0.4)}.')
    known, prices = known_keys(config), {}
    for name, price in (given or {}).items():
        if name not in known:
            raise InputError(f"A price is for one of {', '.join(known)}, not {name!r:.60}.")
        try:
            prices[name] = TypeAdapter(Price).validate_python(price)
        except ValidationError:
            raise InputError(
                f"The price of {name} should be two numbers, neither negative, with no currency "
                "sign: for a million input tokens and a million output tokens, as in "
                f"--price {name}=0.1/0.4."
            ) from None
    return prices


def checked_assumptions(given: Mapping[str, Any] | None, config: Config) -> Assumptions:
    if not isinstance(given, Mapping | None):
        raise InputError('assume takes a dict, such as {"answer_tokens": 400}.')
    models = {"router_model": config.tiers.simple.model, "single_model": config.tiers.complex.model}
    try:
        assumed = Assumptions.model_validate({**models, **(given or {})})
    except ValidationError as error:
        fault = error.errors()[0]
        if (name := fault["loc"][0]) in Assumptions.model_fields:
            raise InputError(f"Can't assume that {name}. {fault['msg']}.") from None
        raise InputError(
            f"There is no assumption {name!r:.60}. Use {', '.join(Assumptions.model_fields)}."
        ) from None
    for name in models:
        if getattr(assumed, name) not in (known := known_keys(config)):
            raise InputError(f"Can't assume that {name}. Use one of {', '.join(known)}.")
    return assumed
