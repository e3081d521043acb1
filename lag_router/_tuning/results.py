"""Writing what tuning makes: settings in a TOML file, and the folder of a fit."""

import json
import os
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lag_router._config import Config, layers
from lag_router._errors import InputError, needs_extra
from lag_router._manifest import MANIFEST, FittedManifest, encoder_name, model_digest, sha256
from lag_router._scoring.fitted import Head, Lesson
from lag_router._scoring.loading import forget
from lag_router._tuning.saving import save, staged

with needs_extra("tuning", "tomlkit"):
    import tomlkit

_REPLACED_WHOLE = ("sigma", "weights", "schedule")
_OURS = (f"head-{'[0-9a-f]' * 12}.json", f"rows-{'[0-9a-f]' * 12}.jsonl")


def save_config(path: Path, config: Config, fitted: Mapping[str, Any]) -> None:
    """Write `fitted`, and whatever else in `config` is no default, around what the owner wrote."""
    path = layers.config_file(path)
    present = layers.from_file(path) if path.is_file() else {}
    document = tomlkit.parse(layers.read_text(path) if path.is_file() else "")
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
            document.pop(_spelt(section, document), None)
    _update(document, settings)
    save(path, tomlkit.dumps(document))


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


def check_target(folder: Path) -> None:
    """Hidden files, such as .gitkeep, don't make a folder someone else's."""
    is_free = not folder.exists() or (folder.is_dir() and {*folder.glob("[!.]*")} <= _parts(folder))
    if not (is_free or (folder / MANIFEST).is_file()):
        raise InputError(f"{folder} exists, and `fit` didn't make it. Give -o a new folder.")


def save_folder(
    folder: Path, encoder: Path, head: Head, lessons: Sequence[Lesson], config: Config
) -> None:
    """A reader finds the old fit or the new one, never a mixture."""
    if folder.is_dir():  # it may be a mount or the working directory, which can't be replaced
        _write(folder, encoder, head, lessons, config)
    else:
        with staged(folder) as draft:
            _write(draft, encoder, head, lessons, config)
    forget(folder)


def _write(
    folder: Path, encoder: Path, head: Head, lessons: Sequence[Lesson], config: Config
) -> None:
    rows = "".join(f"{json.dumps(each.model_dump(exclude_defaults=True))}\n" for each in lessons)
    weights = json.dumps({name: array.tolist() for name, array in head._asdict().items()}) + "\n"
    manifest = FittedManifest(
        encoder=encoder_name(encoder),
        encoder_digest=model_digest(encoder),
        sha256={"head": sha256(weights.encode()), "rows": sha256(rows.encode())},
    )
    current = {manifest.file("head"): weights, manifest.file("rows"): rows}
    in_use = _parts(folder)
    try:
        for name, content in current.items():
            save(folder / name, content)
        save(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
        in_use = {folder / name for name in current}
    finally:
        for file in _parts(folder) - in_use:
            file.unlink()
    model = config.model.model_copy(update={"path": folder})
    save_config(folder, config.model_copy(update={"model": model}), {})


def _parts(folder: Path) -> set[Path]:
    return {file for pattern in _OURS for file in folder.glob(pattern)}
