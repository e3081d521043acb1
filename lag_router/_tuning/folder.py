"""Writing the folder that `fit` makes."""

import json
from collections.abc import Sequence
from pathlib import Path

from lag_router._config import Config
from lag_router._config.fitted import MANIFEST, FittedManifest, encoder_name, model_digest, sha256
from lag_router._errors import InputError
from lag_router._scoring.head import Head, Lesson
from lag_router._scoring.loading import forget
from lag_router._tuning.config_file import save_config
from lag_router._tuning.saving import save, staged

_OURS = (f"head-{'[0-9a-f]' * 12}.json", f"rows-{'[0-9a-f]' * 12}.jsonl")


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
