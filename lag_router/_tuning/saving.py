"""Writing a file whole, or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lag_router._errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path beside `path`. The file or folder made there then takes its place."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # a pipe or a device can't be replaced
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Choose another path.") from None


def save(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))
