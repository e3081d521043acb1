"""The [model] section, and whether the other settings suit that model."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from lag_router._config.sections import Section
from lag_router._manifest import PRESETS, shipped_manifest
from lag_router._types import Complexity, Signals


class ModelFiles(Section):
    preset: Literal["default", "fast"] = "default"
    path: Path | None = None

    @property
    def folder(self) -> Path:
        return (self.path or PRESETS[self.preset]).absolute()


def fitted_settings(model: object) -> dict[str, Any]:
    """The defaults that go with the preset in a [model] section, which is not yet validated."""
    preset = model.get("preset") if isinstance(model, Mapping) else getattr(model, "preset", None)
    return shipped_manifest("fast" if preset == "fast" else "default").settings


def warn_if_unsuited(model: ModelFiles, weigh: Callable[[Signals], Complexity], tau: float) -> None:
    one_look_up = weigh(shipped_manifest(model.preset).one_look_up).total
    if one_look_up > tau:
        warnings.warn(
            f"With these settings a plain one-look-up message has a load of {one_look_up:.2f}, "
            f"above τ = {tau:.2f}, so most messages will be decomposed. Remove [sigma], [weights] "
            "and [schedule] to use the fitted ones, or calibrate them on your own messages "
            "(docs/settings.md#calibrate).",
            stacklevel=3,
        )
