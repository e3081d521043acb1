"""Writing the folder of a fit, so that it always holds the old fit or the new one, whole."""

import json
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lag_router._config import Config
from lag_router._config.layers import config_file
from lag_router._errors import InputError
from lag_router._locks import locked
from lag_router._manifest import MANIFEST, FittedManifest, encoder_name, model_digest, sha256
from lag_router._scoring.fitted import Head, Lesson
from lag_router._scoring.loading import forget
from lag_router._tuning.config_file import save_config
from lag_router._tuning.saving import save, writing

_PARTS = (f"head-{'[0-9a-f]' * 12}.json", f"rows-{'[0-9a-f]' * 12}.jsonl")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Another fit waits, so that it can read the rows that this one adds."""
    with ExitStack() as stack:
        with writing(folder):
            if not folder.exists():
                stack.callback(_remove_if_empty, folder)
                folder.mkdir(parents=True, exist_ok=True)
            if folder.is_dir():
                stack.enter_context(locked(folder))
        # Hidden files, such as .gitkeep, don't make a folder someone else's.
        is_free = folder.is_dir() and {*folder.glob("[!.]*")} <= _parts(folder)
        if not (is_free or (folder / MANIFEST).is_file()):
            raise InputError(f"{folder} exists, and `fit` didn't make it. Give -o a new folder.")
        yield


def save_folder(
    folder: Path, encoder: Path, head: Head, lessons: Sequence[Lesson], config: Config
) -> None:
    """Into a claimed folder, which may be a mount, and so can't be replaced as a whole."""
    draft = folder / ".fit.part"
    with writing(folder):
        try:
            shutil.rmtree(draft, ignore_errors=True)  # of a fit that was killed
            draft.mkdir(0o700, parents=True)
            if config_file(folder).is_file():
                shutil.copy(config_file(folder), draft)
            _write(draft, encoder, head, lessons, config)
            _publish(draft, folder, {lesson.text for lesson in lessons})
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            forget(folder)


def _write(
    draft: Path, encoder: Path, head: Head, lessons: Sequence[Lesson], config: Config
) -> None:
    rows = "".join(f"{json.dumps(each.model_dump(exclude_defaults=True))}\n" for each in lessons)
    weights = json.dumps({name: array.tolist() for name, array in head._asdict().items()}) + "\n"
    manifest = FittedManifest(
        version=2 if any(lesson.names_a_destination for lesson in lessons) else 1,
        encoder=encoder_name(encoder),
        encoder_digest=model_digest(encoder),
        sha256={"head": sha256(weights.encode()), "rows": sha256(rows.encode())},
    )
    save(draft / manifest.file("head"), weights)
    save(draft / manifest.file("rows"), rows, private=True)
    save(draft / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    model = config.model.model_copy(update={"path": draft})
    save_config(draft, config.model_copy(update={"model": model}), {})


def _publish(draft: Path, folder: Path, messages: set[str]) -> None:
    """Only renames, which need no room. The manifest's decides which fit the folder holds."""
    old, new = _parts(folder), {folder / part.name for part in _parts(draft)}
    settings = config_file(folder).resolve()
    try:
        for file in [*new, folder / MANIFEST]:
            (draft / file.name).replace(file)
        config_file(draft).replace(settings)
    finally:  # Ctrl-C can come between any two lines, so the disk says how far we got
        if (draft / MANIFEST).exists():
            for file in new - old:
                file.unlink(missing_ok=True)
        else:
            with suppress(FileNotFoundError):
                config_file(draft).replace(settings)
            for file in old - new:
                _retire(file, messages)


def _retire(part: Path, messages: set[str]) -> None:
    """Labels that the new fit lacks may have no other copy."""
    if part.suffix == ".json" or _holds_only(part, messages):
        part.unlink()
        return
    kept = part.replace(part.with_name(f"earlier-{part.name}"))
    warnings.warn(
        f"The earlier fit had labels that this one lacks. They are in {kept}: give that file to "
        "`fit` too, or delete it.",
        stacklevel=1,
    )


def _holds_only(rows: Path, messages: set[str]) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):  # a damaged file is kept
        return all(json.loads(line)["text"] in messages for line in rows.read_bytes().splitlines())
    return False


def _parts(folder: Path) -> set[Path]:
    return {file for pattern in _PARTS for file in folder.glob(pattern)}


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
