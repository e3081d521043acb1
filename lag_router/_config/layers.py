"""Settings as nested dicts, read from a file or the environment and laid over one another."""

import io
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from lag_router._config.keys import respelt
from lag_router._decoding import read_lines
from lag_router._errors import ConfigError, InputError

PREFIX = "LAG_ROUTER_"
_MAX_FILE_BYTES = 1_000_000
_BACKSLASHES = "Write a path with / or in 'single quotes'."
_HINTS = {
    "[“”‘’]": 'Use straight quotes, as in "this".',
    r"\\": _BACKSLASHES,
    r"=\s*-?(\d+,\d|\.\d)": "Write a decimal as in 0.5.",
    r"(?i)=\s*(true|false)\b": "Write true and false in lower case.",
    r"=\s*[A-Za-z]": "Put text in quotes.",
}

Settings = dict[str, Any]


def merge(base: Any, over: Any) -> Any:
    """Lay `over` on `base`. A table of another `type` replaces it, since its keys don't apply."""
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    if "type" in base and over.get("type", base["type"]) != base["type"]:
        return over
    return {**base, **{key: merge(base.get(key), value) for key, value in over.items()}}


def config_file(path: Path) -> Path:
    """A folder, such as one that `fit` wrote, stands for the lag.toml in it."""
    return path / "lag.toml" if os.path.isdir(path) else path


def from_file(path: Path) -> Settings:
    from lag_router._config import Config  # which imports this module

    path = config_file(path)
    text = read_text(path)
    try:
        settings: Settings = respelt(tomllib.loads(text), Config)
    except (ValueError, RecursionError, ConfigError) as error:
        hints = (hint for sign, hint in _HINTS.items() if re.search(sign, _line(text, error)))
        remedy = next(hints, "Mend it there.")
        raise ConfigError(f"{path} is not valid TOML: {error}. {remedy}") from None

    model = settings.get("model")
    if isinstance(model, dict) and isinstance(model.get("path"), str):
        if re.search("[\0-\x1f]", model["path"]):  # "C:\tuned" is valid TOML, and holds a tab
            raise ConfigError(f"{path}: model.path has a backslash escape. {_BACKSLASHES}")
        model["path"] = path.absolute().parent / os.path.expanduser(model["path"].strip())
    return settings


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if len(content) > _MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over 1 MB, the limit for a config. Check the path.")
    try:
        text = "".join(read_lines(io.BytesIO(content), str(path)))
    except InputError as error:
        raise ConfigError(str(error)) from None
    return re.sub("[\xa0\ufeff]", " ", text)  # as copied from a web page, or joined


def _line(text: str, error: Exception) -> str:
    found = re.search(r"at line (\d+)", str(error))
    return text.split("\n")[int(found[1]) - 1 if found else -1][:500]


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
