"""Bytes as lines of text, for every file that a user gives us."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import IO, cast

from lag_router._errors import InputError

MAX_LINE = 100_000_000
_BLOCK = 65_536
_COMMONEST = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# Text in most other encodings passes for one of these.
_GUESSES = {"cp1252": "Windows-1252", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16"}
# The library's measure of oddness. "€20" has 1, and UTF-16 that is read a byte at a time has 4.
_MAX_MESS = 3.0
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(file: IO[bytes], name: str) -> Iterator[str]:
    """Streamed, with Unix line ends."""
    text = io.TextIOWrapper(file, _encoding(_sample(file), name), errors="surrogateescape")
    number = 0
    try:
        while line := text.readline(MAX_LINE):
            number += 1
            if len(line) == MAX_LINE:
                raise InputError(f"{name}, line {number}: it is over 100 MB. Split it into lines.")
            if not line.isascii() and _UNDECODED.search(line):
                raise _not_text(f"{name}, line {number}")
            # Some exports pad with NULs, joined files have a byte-order mark each, and DOS ends
            # a file with Ctrl-Z.
            yield line.replace("\0", "").removeprefix("\ufeff").removesuffix("\x1a")
    except UnicodeError:
        raise _not_text(f"{name}, line {number + 1}") from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _encoding(sample: bytes, name: str) -> str:
    """The commonest of those that fit, since `best()` garbles short UTF-8 such as "€20"."""
    from charset_normalizer import from_bytes  # most applications never read a file

    matches = from_bytes(
        sample,
        cp_isolation=_COMMONEST + _WIDE,
        threshold=_MAX_MESS,
        preemptive_behaviour=False,  # a message may quote "charset=..."
    )
    fitting = [match.encoding for match in matches]
    if not fitting:
        raise _not_text(name)
    encoding = next((each for each in _COMMONEST if each in fitting), fitting[0])
    if guess := _GUESSES.get(encoding):
        warnings.warn(
            f"{name} is not UTF-8, so it is read as {guess}. If that garbles its letters, save it "
            "as UTF-8.",
            stacklevel=1,
        )
    return encoding


def _sample(file: IO[bytes]) -> bytes:
    """From where the first accent is, which may be after a million lines."""
    if not file.seekable():  # its writer may be waiting for our answer
        return _whole_characters(cast("io.BufferedReader", file).peek())
    start = file.tell()
    first = block = file.read(_BLOCK)
    while block and block.isascii():
        block = file.read(_BLOCK)
    sample = block + _whole_characters(file.read(_BLOCK)) if block else first
    file.seek(start)
    return sample


def _whole_characters(cut: bytes) -> bytes:
    """Up to the last place that is inside no character, whatever the encoding."""
    ends = range(len(cut) // 4 * 4, 0, -4)
    safe = (end for end in ends if cut[end - 1] < 0x80 and not 0xD8 <= cut[end - 2] <= 0xDB)
    return cut[: next(safe, None)]


def _not_text(where: str) -> InputError:
    return InputError(
        f"{where}: it is not UTF-8, UTF-16, UTF-32 or Windows-1252 text. Save it as UTF-8."
    )
