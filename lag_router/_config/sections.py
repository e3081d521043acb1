"""The sections of a Config. docs/settings.md describes each key."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lag_router._types import SearchIn


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def split_list(value: object) -> object:
    """An environment variable gives a list as "direct,clarify"."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


Number = Annotated[float, BeforeValidator(_not_a_bool), Field(ge=-1e6, le=1e6)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, BeforeValidator(_not_a_bool), Field(ge=1)]

_MAD_TO_STD = 1.4826  # their ratio in a normal distribution


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True
    )


class MinMax(Section):
    type: Literal["MinMax"]
    p01: Number
    p99: Number

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.p99 <= self.p01:
            raise ValueError("p99 should be greater than p01")
        return self

    def __call__(self, raw: float) -> float:
        return min(max((raw - self.p01) / (self.p99 - self.p01), 0.0), 1.0)


class ZScore(Section):
    type: Literal["ZScore"]
    mean: Number
    std: Positive

    def __call__(self, raw: float) -> float:
        return logistic((raw - self.mean) / self.std)


class Robust(Section):
    type: Literal["Robust"]
    median: Number
    mad: Positive

    def __call__(self, raw: float) -> float:
        return logistic((raw - self.median) / (self.mad * _MAD_TO_STD))


def logistic(z: float) -> float:
    return 0.5 + math.tanh(z / 2) / 2  # the usual form overflows far from zero


Sigma = Annotated[MinMax | ZScore | Robust, Field(discriminator="type")]


class Sigmas(Section):
    scope: Sigma
    depth: Sigma
    ambiguity: Sigma


class Weights(Section):
    scope: NonNegative
    depth: NonNegative
    ambiguity: NonNegative


class Constant(Section):
    type: Literal["Constant"]
    tau: Positive

    def __call__(self, level: int) -> float:
        return self.tau


class ExpDecay(Section):
    type: Literal["ExpDecay"]
    tau0: Positive
    decay: NonNegative = Field(alias="lambda")

    def __call__(self, level: int) -> float:
        # The floor keeps τ positive where the exponential underflows.
        return max(self.tau0 * math.exp(-self.decay * level), math.ulp(0.0))


Schedule = Annotated[Constant | ExpDecay, Field(discriminator="type")]


class Routing(Section):
    clarify_at: Share
    direct_below: NonNegative
    disabled: Annotated[
        tuple[Literal["direct", "decompose", "clarify"], ...], BeforeValidator(split_list)
    ] = ()
    mode: str = "auto"
    search_in: SearchIn = "smart"


class SourceChoice(Section):
    """benchmarks/sources fitted these numbers, with MiniLM."""

    margin: Share = 0.04
    off_topic_below: Annotated[Number, Field(ge=-1, le=1)] = 0.1
    off_topic: str = "retrieve"  # or "direct", "refuse", or a source's name


class Halting(Section):
    gamma: Share = 0.9
    t_max: Count = 5
    max_parallel: Count = 3
    timeout: Positive | None = None
    deadline: Positive | None = None


class Reasoning(Section):
    one_call: bool = False
    second_look: bool = False
    rewrite: bool | None = None  # None: only where no model picked the words of the history


Characters = Annotated[Count, Field(ge=100)]


class Budget(Section):
    message: Characters = 6000
    history: Characters = 4000
    passages: Characters = 12000
    query: Characters = 1000
