"""The [model] section, and whether the other settings suit that model."""

import warnings
from collections.abc import Callable
from pathlib import Path

from lag_router._config.sections import Section
from lag_router._manifest import shipped_manifest
from lag_router._types import Complexity, Signals


class ModelFiles(Section):
    path: Path | None = None


def warn_if_unsuited(model: ModelFiles, weigh: Callable[[Signals], Complexity], tau: float) -> None:
    one_look_up = weigh(shipped_manifest().one_look_up).total
    if one_look_up > tau:
        warnings.warn(
            f"With these settings a plain one-look-up message has a load of {one_look_up:.2f}, "
            f"above τ = {tau:.2f}, so most messages will be decomposed. Remove [sigma], [weights] "
            "and [schedule] to use the fitted ones, or calibrate them on your own messages "
            "(docs/settings.md#calibrate).",
            stacklevel=3,
        )
