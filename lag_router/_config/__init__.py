"""Every setting, with the defaults that were fitted to the shipped model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from lag_router._config import operations, sections, steering
from lag_router._config.keys import describe, respelt
from lag_router._config.ladder import LADDER
from lag_router._config.layers import Settings, from_environment, from_file, merge
from lag_router._config.model import ModelFiles, fitted_settings, warn_if_unsuited
from lag_router._errors import ConfigError, InputError
from lag_router._types import ROUTES, Complexity, Route, Signals


class Config(sections.Section):
    """Settings, given by section: `Config(halting={"t_max": 3})`. The rest keep their defaults."""

    version: Literal[1] = 1
    sigma: sections.Sigmas
    weights: sections.Weights
    schedule: sections.Schedule
    routing: sections.Routing
    sources: sections.SourceChoice = sections.SourceChoice()
    halting: sections.Halting = sections.Halting()
    reasoning: sections.Reasoning = sections.Reasoning()
    budget: sections.Budget = sections.Budget()
    model: ModelFiles = ModelFiles()

    routes: steering.OwnRoutes = Field(default_factory=dict)
    rules: dict[str, steering.Rule] = Field(default_factory=dict)
    small_talk: steering.Wording = steering.Wording()
    hints: steering.HintEffects = steering.HintEffects()
    tiers: steering.Tiers = steering.Tiers()
    modes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    envelope: steering.Envelope = steering.Envelope()

    providers: operations.Providers = operations.Providers()
    grey: operations.Grey = operations.Grey()
    cache: operations.Cache = operations.Cache()
    telemetry: operations.Telemetry = operations.Telemetry()
    rollout: operations.Rollout = operations.Rollout()

    def __init__(self, /, **settings: Any) -> None:
        by_signal = settings | {"sigma": _sigma_by_signal(settings.get("sigma", {}))}
        try:
            super().__init__(**merge(fitted_settings(settings.get("model")), by_signal))
        except ValidationError as error:
            raise ConfigError(describe(error, settings)) from None
        self._check_rules()
        self._check_modes()

    def __hash__(self) -> int:
        return hash((self.sigma, self.weights, self.schedule, self.routing))  # dicts have none

    @classmethod
    def preset(cls, name: Literal["default", "fast"], /, **settings: Any) -> Self:
        """One of the shipped models, with the thresholds that were fitted to it."""
        return cls(**merge({"model": {"preset": name}}, settings))

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Read a TOML file, then `LAG_ROUTER_SECTION__KEY` variables, then `overrides`."""
        if not isinstance(path, str | os.PathLike | None):
            raise ConfigError(f"Config.load takes a file's path, not {type(path).__name__}.")
        layers = {} if path is None else {str(path): from_file(Path(path))}
        for name, setting in from_environment(cls.model_fields.keys() - {"version"}):
            layers[name] = respelt(setting, cls)
        settings: Settings = {}
        for layer in (*layers.values(), overrides):
            settings = merge(settings, layer)
        try:
            config = cls(**settings)
        except ConfigError as error:
            raise ConfigError(f"{error} Read from: {', '.join(layers) or 'arguments'}.") from None

        warn_if_unsuited(config.model, config._weigh, config.schedule(0))
        return config

    def _weigh(self, raw: Signals) -> Complexity:
        """CL(q) = w_s·σ(scope) + w_d·σ(depth) + w_a·σ(ambiguity)."""
        return Complexity(
            scope=self.weights.scope * self.sigma.scope(raw.scope),
            depth=self.weights.depth * self.sigma.depth(raw.depth),
            ambiguity=self.weights.ambiguity * self.sigma.ambiguity(raw.ambiguity),
        )

    def _limits(self) -> dict[str, float]:
        """The ladder's thresholds."""
        routing, tau = self.routing, self.schedule(0)
        return {"clarify": routing.clarify_at, "direct": routing.direct_below, "decompose": tau}

    def _close_calls(self, raw: Signals, load: float) -> set[Route]:
        """The routes whose threshold is so near that another opinion could tip it."""
        values, limits = {**raw._asdict(), "load": load}, self._limits()
        near = {
            route
            for route, reads, *_ in LADDER
            if abs(values[reads] - limits[route]) < getattr(self.grey, route)
        }
        is_never_direct = limits["direct"] == 0
        return near.difference(self.routing.disabled, ["direct"] if is_never_direct else [])

    def _in_mode(self, mode: str) -> "Config":
        """These settings, under the mode's own and then the user's for it."""
        if mode not in self._mode_names():
            raise InputError(f"There is no mode {mode!r:.60}. Use {', '.join(self._mode_names())}.")
        overlay = merge(steering.MODES.get(mode, {}), self.modes.get(mode, {}))
        if not overlay and mode == self.routing.mode:
            return self
        settings = merge(self.model_dump(), overlay) | {"modes": {mode: {}}}
        if isinstance(routing := settings["routing"], Mapping):
            # A route may be off because the application can't serve it, which no mode changes.
            listed = sections.split_list(routing["disabled"])
            off = [*self.routing.disabled, *listed] if isinstance(listed, list | tuple) else listed
            settings["routing"] = {**routing, "mode": mode, "disabled": off}
        return Config(**settings)

    def _in_every_mode(self) -> list["Config"]:
        """These settings, and what each of the user's overlays makes of them."""
        return [self, *map(self._in_mode, self.modes)]

    def _mode_names(self) -> list[str]:
        return list(steering.MODES | self.modes)

    def _check_rules(self) -> None:
        known = [*ROUTES, *self.routes]
        for name, rule in self.rules.items():
            if rule.route is not None and rule.route not in known:
                raise ConfigError(
                    f"rules.{name}.route should be one of {', '.join(known)}, not "
                    f"{rule.route!r:.60}. A route of your own needs its table under routes."
                )

    def _check_modes(self) -> None:
        if self.routing.mode not in self._mode_names():
            raise ConfigError(f"routing.mode should be one of {', '.join(self._mode_names())}.")
        for mode, overlay in self.modes.items():
            if fixed := overlay.keys() - steering.MODE_SECTIONS:
                raise ConfigError(
                    f"modes.{mode}.{min(fixed)} is not a section that a mode can change. "
                    f"Those are {', '.join(steering.MODE_SECTIONS)}."
                )
            try:
                if overlay:
                    self._in_mode(mode)
            except ConfigError as error:
                raise ConfigError(f"In modes.{mode}: {error}") from None


def _sigma_by_signal(sigma: Any) -> Any:
    """Keys that stand directly under [sigma] apply to all three signals."""
    if not isinstance(sigma, Mapping):
        return sigma
    shared = {key: value for key, value in sigma.items() if key not in Signals._fields}
    return {name: merge(shared, sigma.get(name, {})) for name in Signals._fields}
