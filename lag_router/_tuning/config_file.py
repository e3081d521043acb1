"""Writing settings into a TOML file, around what its owner wrote there."""

import os
import re
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lag_router._config import Config, layers
from lag_router._errors import needs_extra
from lag_router._tuning.saving import save

with needs_extra("tuning", "tomlkit"):
    import tomlkit

_REPLACED_WHOLE = ("sigma", "weights", "schedule")
_HEADER = re.compile(r"\s*\[.*\]")
_FOLD = "\ue000"  # a character for private use


def save_config(path: Path, config: Config, fitted: Mapping[str, Any]) -> None:
    """Write `fitted`, and whatever else in `config` is no default, around what the owner wrote."""
    path = layers.config_file(path)
    present = layers.from_file(path) if path.is_file() else {}
    document = tomlkit.parse(_folded(layers.read_text(path)) if path.is_file() else "")
    defaults = Config(model=config.model).model_dump(mode="json") | {"model": {"preset": "default"}}
    chosen = _differences(config.model_dump(mode="json"), defaults)
    for _, variable in layers.from_environment(()):
        if "model" not in variable:  # the rest are this shell's, and may be secret
            chosen = _without(chosen, variable)
    settings = layers.merge({"version": config.version, **fitted, **chosen}, fitted)
    if config.model.path:
        settings["model"]["path"] = _relative(config.model.folder, path)
    for key in ("preset", "path"):  # or the file would name a model that these weren't fitted to
        if key in present.get("model", {}) and key not in settings.get("model", {}):
            model = document[_spelt("model", document)]
            del model[_spelt(key, model)]
    for section in _REPLACED_WHOLE:
        if section in fitted:
            _prune(document.get(_spelt(section, document), {}), settings[section])
    _update(document, settings)
    save(path, _unfolded(tomlkit.dumps(document)))


def _folded(text: str) -> str:
    """Put the comments above a header on its line, or tomlkit takes them for the last table's."""
    lines: list[str] = []
    above: list[str] = []
    for line in text.split("\n"):
        if line.lstrip().startswith("#") or (above and not line.strip()):
            above.append(line)
            continue
        if above and _HEADER.match(line):
            lines.append(_FOLD.join([f"{line}#", *above]))
        else:
            lines += [*above, line]
        above = []
    return "\n".join(lines + above)


def _unfolded(text: str) -> str:
    lines = []
    for line in text.split("\n"):
        header, *above = line.split(_FOLD)
        lines += [*above, header.removesuffix("#")] if above else [line]
    return "\n".join(lines)


def _prune(table: MutableMapping[str, Any], settings: Mapping[str, Any]) -> None:
    """Key by key, since a table that is removed takes its comments with it."""
    wanted = {_spelt(name, table): value for name, value in settings.items()}
    for key in list(table):
        if key not in wanted:
            del table[key]
        elif isinstance(table[key], MutableMapping):
            _prune(table[key], wanted[key])


def _differences(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for key, value in settings.items():
        default = defaults.get(key)
        if value is None or value == default:
            continue
        if isinstance(value, Mapping) and isinstance(default, Mapping) and "type" not in value:
            value = _differences(value, default)
        if value != {}:
            found[key] = _without_none(value)
    return found


def _without(settings: Mapping[str, Any], unwanted: Mapping[str, Any]) -> dict[str, Any]:
    """A table that loses its `type` goes whole."""
    kept = {key: value for key, value in settings.items() if key not in unwanted}
    for key, inner in unwanted.items():
        is_table = isinstance(inner, Mapping) and isinstance(settings.get(key), Mapping)
        if is_table and "type" not in inner and (rest := _without(settings[key], inner)):
            kept[key] = rest
    return {key: kept[key] for key in settings if key in kept}


def _without_none(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, Mapping):
        return {key: _without_none(each) for key, each in value.items() if each is not None}
    return [_without_none(each) for each in value] if isinstance(value, list) else value


def _update(table: MutableMapping[str, Any], settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        key = _spelt(name, table)
        if isinstance(value, Mapping) and isinstance(table.get(key), MutableMapping):
            _update(table[key], value)
        elif table.get(key) != value:
            table[key] = value


def _spelt(name: str, table: Mapping[str, Any]) -> str:
    """As the file has it, which may be in another letter case."""
    return name if name in table else next((k for k in table if k.strip().lower() == name), name)


def _relative(folder: Path, file: Path) -> str:
    with suppress(ValueError):  # on Windows, they may be on different drives
        folder = Path(os.path.relpath(folder.resolve(), file.parent.resolve()))
    return folder.as_posix()
