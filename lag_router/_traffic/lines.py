"""A text file's lines, streamed, in whichever encoding it was saved."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO

from lag_router._errors import InputError

MAX_LINE = 100_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\0-\x7f\udc80-\udcff]")
_BINARY = re.compile("\0[^\0]\0[^\0]\0|[\x01-\x06]")
# Western text has an accent here and there. Runs of them are Cyrillic, Greek, Japanese...
# A repeated one is only a rule, a masked password or padding.
_ANOTHER_CODE_PAGE = re.compile(
    r"(?:([\xc0-\xff])(?!\1)){4}|(?:([\xa1-\xff\u0100-\u2122])(?!\2)){6}"
)


def read_lines(file: IO[bytes], name: str) -> Iterator[str]:
    encoding: str = json.detect_encoding(file.read(4))
    if encoding == "utf-8" and _is_windows_1252(file, name):
        encoding = "cp1252"
    for number, line in _numbered(file, name, encoding):
        if not line.isascii() and (
            _UNDECODED.search(line) or (encoding == "cp1252" and _ANOTHER_CODE_PAGE.search(line))
        ):
            raise _not_text(name, number)
        if "\0" in line:  # some exports pad with it, but between letters it means binary
            if _BINARY.search(line):
                raise _not_text(name, number)
            line = line.replace("\0", "")
        # Files that were joined have a byte-order mark each, and DOS ends one with Ctrl-Z.
        yield line.removeprefix("\ufeff").removesuffix("\x1a")


def _is_windows_1252(file: IO[bytes], name: str) -> bool:
    """The first accent may come after a million lines, so the whole file is looked through."""
    good = bad = 0
    for number, line in _numbered(file, name, "utf-8"):
        if line.isascii():
            continue
        if _UNDECODED.search(line):
            bad = bad or number
        elif _DECODED.search(line):
            good = good or number
        if good and bad:
            raise InputError(
                f"{name}, line {bad}: it is not UTF-8, though line {good} is. "
                "Mend that line, and save the whole file as UTF-8."
            )
    return bool(bad)


def _numbered(file: IO[bytes], name: str, encoding: str) -> Iterator[tuple[int, str]]:
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
    number = 0
    try:
        while line := text.readline(MAX_LINE):
            number += 1
            if len(line) == MAX_LINE:
                raise InputError(
                    f"{name}, line {number}: it is over 100 MB. Save one message a line."
                )
            yield number, line
    except UnicodeError:
        raise _not_text(name, number + 1) from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _not_text(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: it is not UTF-8, UTF-16 or Windows-1252 text. "
        "Save the file as CSV or JSON Lines in UTF-8, or as xlsx."
    )
