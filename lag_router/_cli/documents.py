"""A folder of text files, searched with BM25."""

import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from lag_router._decoding import read_lines
from lag_router._errors import InputError, needs_extra
from lag_router._reasoning.answer import Passage
from lag_router._sources.keywords import Keywords

with needs_extra("ask", "bm25s", "markdown_it", "Stemmer"):
    import bm25s  # noqa: F401
    import Stemmer  # noqa: F401
    from markdown_it import MarkdownIt

SUFFIXES = (".md", ".markdown", ".rst", ".txt")
MAX_BYTES = 100_000_000
_PASSAGE_CHARACTERS = 1000
_PASSAGES_A_SEARCH = 4
_HEADING_CHARACTERS = 200  # a longer one is a paragraph with a rule under it
_MARKDOWN = MarkdownIt("zero").enable(["code", "fence", "heading", "lheading"]).disable("inline")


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
    """Each passage repeats the headings above it, which often name what the text calls "it"."""
    name = path.relative_to(root).as_posix()
    texts = (
        ". ".join(filter(None, [" > ".join(headings), chunk]))
        for headings, body in _sections(_read(path))
        for chunk in textwrap.wrap(" ".join(body.split()), _PASSAGE_CHARACTERS) or [""]
    )
    for number, text in enumerate(filter(None, texts), 1):
        yield Passage(text, f"{name}#{number}", metadata={"file": name})


def _sections(lines: list[str]) -> Iterator[tuple[list[str], str]]:
    """A heading with no text under it is a section too, unless it heads other sections."""
    above: dict[str, str] = {}  # by tag, from h1 down
    start = 0
    for opening, title in pairwise(_MARKDOWN.parse("".join(lines))):
        is_heading = opening.type == "heading_open" and len(title.content) <= _HEADING_CHARACTERS
        if not (is_heading and opening.map):
            continue
        body = "".join(lines[start : opening.map[0]])
        if body.strip() or opening.tag <= max(above, default=""):
            yield list(above.values()), body
        above = {tag: text for tag, text in above.items() if tag < opening.tag}
        above[opening.tag], start = " ".join(title.content.split()), opening.map[1]
    yield list(above.values()), "".join(lines[start:])


def _read(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return list(read_lines(file, str(path)))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Mend it or move it.") from None
