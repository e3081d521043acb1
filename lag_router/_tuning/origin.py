"""What a report says of how it was made: the model, the settings, and the warnings on the way."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from lag_router._config import Config
from lag_router._manifest import FittedManifest, encoder_name, model_digest

_DIGEST_CHARACTERS = 12


def origin(config: Config) -> dict[str, Any]:
    folder = config.model.folder
    return {
        "date": date.today().isoformat(),
        "model": encoder_name(folder),
        "model_digest": model_digest(folder)[:_DIGEST_CHARACTERS],
        "is_fitted": FittedManifest.find(folder) is not None,
        "settings": list(_changed_settings(config)),
    }


def _changed_settings(config: Config) -> Iterator[str]:
    """A report gets passed round, so a table, which may hold a private address, is only named."""
    defaults = Config(model=config.model).model_dump(mode="json")
    for section, settings in config.model_dump(mode="json", exclude={"version"}).items():
        for key, value in settings.items():
            if value != defaults[section].get(key):
                as_toml = json.dumps(value, ensure_ascii=False)
                yield f"{section}.{key}" + ("" if isinstance(value, dict) else f" = {as_toml}")


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """The list is filled at the end, when each warning also goes on to the caller."""
    noted: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield noted
    finally:
        for text, each in {str(each.message): each for each in caught}.items():
            if issubclass(each.category, UserWarning):
                noted.append(text)
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
