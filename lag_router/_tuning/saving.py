"""Writing a file whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lag_router._errors import InputError

_OWNER_ALONE = 0o600


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure of the disk."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Choose another path.") from None


@contextmanager
def staged(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a draft, which only its owner can read until it takes the place of `path`."""
    with writing(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # a pipe or a device can't be replaced
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
        try:
            mode = target.stat().st_mode if target.exists() else _usual_mode(draft)
            draft.touch(_OWNER_ALONE)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())  # some disks say only now that they are full
            draft.chmod(_OWNER_ALONE if private else mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def save(path: Path, text: str, *, private: bool = False) -> None:
    with staged(path, private=private) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def _usual_mode(unused: Path) -> int:
    """The umask can't be read without changing it for every thread."""
    unused.touch()
    mode = unused.stat().st_mode
    unused.unlink()
    return mode
