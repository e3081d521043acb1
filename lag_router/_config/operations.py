"""The sections for running a router: providers, the cache, telemetry and the rollout."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lag_router._config.sections import Count, NonNegative, Positive, Section, Share, split_list
from lag_router._types import Route

_Wording = Annotated[
    tuple[Literal["model", "heuristic"], ...], BeforeValidator(split_list), Field(min_length=1)
]
_Embedding = Annotated[
    tuple[Literal["model", "embedder"], ...], BeforeValidator(split_list), Field(min_length=1)
]


class Http(Section):
    type: Literal["http"]
    url: str = Field(repr=False)
    dimensions: Count
    key_variable: str | None = None
    model: str | None = None


class SentenceTransformers(Section):
    type: Literal["sentence-transformers"]
    name: str = "sentence-transformers/all-MiniLM-L6-v2"


class Providers(Section):
    scope: _Embedding = ("model",)
    depth: _Wording = ("model",)
    ambiguity: _Wording = ("model",)
    embedder: Annotated[Http | SentenceTransformers, Field(discriminator="type")] | None = None
    timeout: Positive = 10.0


class Grey(Section):
    """When a message is in doubt: by its confidence, or else by its nearness to a threshold."""

    confidence: Share = 0.7
    clarify: NonNegative = 0.1
    direct: NonNegative = 0.1
    decompose: NonNegative = 0.05

    @property
    def has_own_margins(self) -> bool:
        return self != Grey(confidence=self.confidence)


class Cache(Section):
    size: Count | None = None
    ttl: Positive = 600.0


class Telemetry(Section):
    metrics: bool = False
    spans: bool = False


class Rollout(Section):
    state: Literal["on", "shadow", "off"] = "on"
    route: Route = "retrieve"
    file: Path | None = None
    megabytes: Positive = 100.0

    @model_validator(mode="after")
    def _has_a_file(self) -> Self:
        if self.state == "shadow" and self.file is None:
            raise ValueError("shadow needs a file to write both choices to")
        return self
