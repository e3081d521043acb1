"""A folder of text files, searched with BM25."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from lag_router._errors import InputError, needs_extra
from lag_router._reasoning.answer import Passage
from lag_router._sources.keywords import Keywords

with needs_extra("ask", "bm25s", "charset_normalizer", "Stemmer"):
    import bm25s  # noqa: F401
    import charset_normalizer
    import Stemmer  # noqa: F401

SUFFIXES = (".md", ".markdown", ".rst", ".txt")
MAX_BYTES = 100_000_000
_PASSAGE_CHARACTERS = 1000
_PASSAGES_A_SEARCH = 4
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # among more, a short file is a toss-up
_HEADING = re.compile(r"^#{1,6} +(\S.{0,200})$", re.MULTILINE)


class Folder:
    def __init__(self, root: Path) -> None:
        self._passages = [passage for path in _files(root) for passage in _passages(path, root)]
        self._index = Keywords([passage.text for passage in self._passages])
        if not self._index.has_words:
            raise InputError(f"{root} holds no text in {', '.join(SUFFIXES)} files. Check --docs.")

    def search(self, question: str) -> list[Passage]:
        scores = self._index.scores(question)
        best = (-scores).argsort(kind="stable")[:_PASSAGES_A_SEARCH]
        return [self._passages[position] for position in best if scores[position] > 0]


def _files(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give --docs the folder that holds your files.")
    files = [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    ]
    if sum(path.stat().st_size for path in files) > MAX_BYTES:
        raise InputError(f"{root} has over 100 MB of text. Use Pipeline with your own retriever.")
    return files


def _passages(path: Path, root: Path) -> Iterator[Passage]:
    """Each passage repeats its section's heading, which often names what the text calls "it"."""
    name = path.relative_to(root).as_posix()
    sections = ["", *_HEADING.split("\n".join(_read(path).splitlines()))]
    count = 0
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        for chunk in textwrap.wrap(" ".join(body.split()), _PASSAGE_CHARACTERS):
            count += 1
            text = f"{heading.strip()}. {chunk}" if heading else chunk
            yield Passage(text, f"{name}#{count}", metadata={"file": name})


def _read(path: Path) -> str:
    try:
        decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Mend it or move it.") from None
    if decoded is None:
        raise InputError(f"{path} is not text. Save it as UTF-8, or move it.")
    return str(decoded)
