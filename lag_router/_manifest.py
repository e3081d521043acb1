"""What training records beside a model: its digests, and the settings fitted to it."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from lag_router._errors import ModelError
from lag_router._types import Signals

SHIPPED = Path(__file__).parent / "data"
PRESETS = {"default": SHIPPED, "fast": SHIPPED / "fast"}


class Manifest(BaseModel):
    version: Literal[1] = 1
    sha256: dict[str, str]
    settings: dict[str, dict[str, Any]]
    one_look_up: Signals  # the median raw signals of a plain look-up

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "manifest.json"
        try:
            return cls.model_validate_json(_read(path))
        except ValidationError:
            raise _damaged(path, "is not a manifest that this release can read") from None

    def verified(self, path: Path) -> bytes:
        """Return the file's bytes, if they are the ones that training wrote."""
        content = _read(path)
        if hashlib.sha256(content).hexdigest() != self.sha256.get(path.name):
            raise _damaged(path, "is damaged: its SHA-256 digest is not the manifest's")
        return content


@cache
def shipped_manifest(preset: str = "default") -> Manifest:
    return Manifest.read(PRESETS[preset])


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _damaged(path, f"can't be read: {error.strerror}") from None


def _damaged(path: Path, problem: str) -> ModelError:
    remedy = (
        "Reinstall lag-router."
        if path.parent in PRESETS.values()
        else "Restore the folder, or unset model.path to use the shipped model."
    )
    return ModelError(f"The model file {path} {problem}. {remedy}")
