"""The [model] section, and whether the other settings suit that model."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from lag_router._config.sections import Section
from lag_router._errors import ModelError
from lag_router._manifest import PRESETS, Manifest, encoder_manifest, model_digest, shipped_manifest
from lag_router._types import Complexity, Signals


class ModelFiles(Section):
    preset: Literal["default", "fast"] = "default"
    path: Path | None = None
    digest: str | None = None  # of the model that the other settings were calibrated on

    @property
    def folder(self) -> Path:
        return (self.path or PRESETS[self.preset]).absolute()


def fitted_settings(model: object) -> dict[str, Any]:
    """The defaults that go with a [model] section, which is not yet validated."""
    try:
        return _manifest(ModelFiles.model_validate(model or {})).settings
    except ValidationError:  # Config reports it, with any others
        return shipped_manifest().settings


def warn_if_unsuited(model: ModelFiles, weigh: Callable[[Signals], Complexity], tau: float) -> None:
    with suppress(ModelError):
        if model.digest and model.digest != model_digest(model.folder):
            warnings.warn(
                "These settings are stale: model.digest shows that they were calibrated on another "
                "model, so their thresholds may route badly. Run `lag-router calibrate` again.",
                stacklevel=3,
            )
    one_look_up = weigh(_manifest(model).one_look_up).total
    if one_look_up > tau:
        warnings.warn(
            f"With these settings a plain one-look-up message has a load of {one_look_up:.2f}, "
            f"above τ = {tau:.2f}, so most messages will be decomposed. Remove [sigma], [weights] "
            "and [schedule] to use the shipped ones, or fit them to your own messages with "
            "`lag-router calibrate`.",
            stacklevel=3,
        )


def _manifest(model: ModelFiles) -> Manifest:
    if model.path:
        with suppress(ModelError):  # a damaged folder is reported when the model loads
            return encoder_manifest(model.folder)
    return shipped_manifest(model.preset)
