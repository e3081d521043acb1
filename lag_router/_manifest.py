"""What is recorded beside a model, trained or fitted: its digests, and the settings for it."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from lag_router._errors import ModelError
from lag_router._types import Signals

SHIPPED = Path(__file__).parent / "data"
PRESETS = {"default": SHIPPED, "fast": SHIPPED / "fast"}
MANIFEST = "fitted.json"
_REFIT = "Restore the folder, or run `lag-router fit` again with a new one."


class Manifest(BaseModel):
    version: Literal[1, 2] = 1  # a model of version 2 reads the history
    languages: tuple[str, ...] = ("en",)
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


class FittedManifest(BaseModel):
    version: Literal[1, 2] = 1  # the rows of version 2 name sources, or the application's routes
    encoder: str  # a preset's name, or the folder of a model that the user trained
    encoder_digest: str
    sha256: dict[Literal["head", "rows"], str]

    @classmethod
    def find(cls, folder: Path) -> "FittedManifest | None":
        path = folder / MANIFEST
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise ModelError(f"Can't read {path}: {error.strerror}. {_REFIT}") from None
        except ValidationError:
            raise ModelError(f"{path} is damaged, or from a later release. {_REFIT}") from None

    @property
    def teaches_destinations(self) -> bool:
        return self.version > 1

    @property
    def encoder_folder(self) -> Path:
        return PRESETS.get(self.encoder) or Path(self.encoder)

    def file(self, part: Literal["head", "rows"]) -> str:
        """Named by content, so that a new fit overwrites nothing until its manifest is in place."""
        suffix = "jsonl" if part == "rows" else "json"
        return f"{part}-{self.sha256.get(part, '')[:12]}.{suffix}"

    def verified(self, folder: Path, part: Literal["head", "rows"]) -> bytes:
        path = folder / self.file(part)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(f"Can't read {path}: {error.strerror}. {_REFIT}") from None
        if sha256(content) != self.sha256.get(part):
            raise ModelError(
                f"{path} is damaged: its SHA-256 digest is not the manifest's. {_REFIT}"
            )
        return content


def sha256(content: bytes) -> str:
    """Of text with Unix line ends, since Git may check a folder out with those of Windows."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def encoder_folder(folder: Path) -> Path:
    fitted = FittedManifest.find(folder)
    return fitted.encoder_folder if fitted else folder


def encoder_name(folder: Path) -> str:
    return next((name for name, shipped in PRESETS.items() if shipped == folder), str(folder))


def encoder_manifest(folder: Path) -> Manifest:
    name = encoder_name(encoder_folder(folder))
    return shipped_manifest(name) if name in PRESETS else Manifest.read(Path(name))


def model_digest(folder: Path) -> str:
    """Changes whenever the scores would, and is known without loading the model."""
    fitted = FittedManifest.find(folder)
    parts = [encoder_manifest(folder).sha256, *([fitted.sha256] if fitted else [])]
    return sha256(json.dumps(parts, sort_keys=True).encode())
