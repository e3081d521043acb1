"""Settings as nested dicts, read from a file or the environment and laid over one another."""

import json
import os
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from lag_router._errors import ConfigError

PREFIX = "LAG_ROUTER_"
_MAX_FILE_BYTES = 1_000_000

Settings = dict[str, Any]


def merge(base: Any, over: Any) -> Any:
    """Lay `over` on `base`. A table of another `type` replaces it, since its keys don't apply."""
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    if "type" in base and over.get("type", base["type"]) != base["type"]:
        return over
    return {**base, **{key: merge(base.get(key), value) for key, value in over.items()}}


def from_file(path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over 1 MB, the limit for a config. Check the path.")
        # Windows editors add a byte-order mark, and PowerShell writes UTF-16.
        settings = tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Mend it there.") from None

    model = settings.get("model")
    if isinstance(model, dict) and isinstance(model.get("path"), str):
        model["path"] = path.absolute().parent / model["path"]
    return settings


def from_environment(sections: Collection[str]) -> Iterator[tuple[str, Settings]]:
    """Yield each of our variables by name, with what it sets."""
    for name, value in sorted(os.environ.items()):
        key = name.removeprefix(PREFIX).lower()
        # Kubernetes sets LAG_ROUTER_PORT and the like for a service of this name.
        if name.startswith(PREFIX) and ("__" in key or key.startswith(tuple(sections))):
            setting: Any = value
            for part in reversed(key.split("__")):
                setting = {part: setting}
            yield name, setting
