"""Every setting, with the defaults that were fitted to the shipped model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from lag_router._config import problems, sections, sources
from lag_router._config.choice import SourceChoice
from lag_router._config.model import ModelFiles, fitted_settings, warn_if_unsuited
from lag_router._errors import ConfigError
from lag_router._types import Complexity, Signals


class Config(sections.Section):
    """Settings, given by section: `Config(halting={"t_max": 3})`. The rest keep their defaults."""

    version: Literal[1] = 1
    sigma: sections.Sigmas
    weights: sections.Weights
    schedule: sections.Schedule
    routing: sections.Routing
    sources: SourceChoice = SourceChoice()
    halting: sections.Halting = sections.Halting()
    reasoning: sections.Reasoning = sections.Reasoning()
    budget: sections.Budget = sections.Budget()
    model: ModelFiles = ModelFiles()

    def __init__(self, /, **settings: Any) -> None:
        by_signal = settings | {"sigma": _sigma_by_signal(settings.get("sigma", {}))}
        try:
            super().__init__(**sources.merge(fitted_settings(settings.get("model")), by_signal))
        except ValidationError as error:
            raise ConfigError(problems.describe(error, settings)) from None

    @classmethod
    def preset(cls, name: Literal["default", "fast"], /, **settings: Any) -> Self:
        """One of the shipped models, with the thresholds that were fitted to it."""
        return cls(**sources.merge({"model": {"preset": name}}, settings))

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Read a TOML file, then `LAG_ROUTER_SECTION__KEY` variables, then `overrides`."""
        if not isinstance(path, str | os.PathLike | None):
            raise ConfigError(f"Config.load takes a file's path, not {type(path).__name__}.")
        layers = {} if path is None else {str(path): sources.from_file(Path(path))}
        layers.update(sources.from_environment(cls.model_fields.keys() - {"version"}))
        settings: sources.Settings = {}
        for layer in (*layers.values(), overrides):
            settings = sources.merge(settings, layer)
        try:
            config = cls(**settings)
        except ConfigError as error:
            raise ConfigError(f"{error} Read from: {', '.join(layers) or 'arguments'}.") from None

        warn_if_unsuited(config.model, config.weigh, config.schedule(0))
        return config

    def weigh(self, raw: Signals) -> Complexity:
        """CL(q) = w_s·σ(scope) + w_d·σ(depth) + w_a·σ(ambiguity)."""
        return Complexity(
            scope=self.weights.scope * self.sigma.scope(raw.scope),
            depth=self.weights.depth * self.sigma.depth(raw.depth),
            ambiguity=self.weights.ambiguity * self.sigma.ambiguity(raw.ambiguity),
        )


def _sigma_by_signal(sigma: Any) -> Any:
    """Keys that stand directly under [sigma] apply to all three signals."""
    if not isinstance(sigma, Mapping):
        return sigma
    shared = {key: value for key, value in sigma.items() if key not in Signals._fields}
    return {name: sources.merge(shared, sigma.get(name, {})) for name in Signals._fields}
