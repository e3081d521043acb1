"""The one reader behind every command."""

import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from io import IOBase
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from lag_router._decoding import read_lines
from lag_router._errors import InputError
from lag_router._manifest import FittedManifest
from lag_router._traffic import tables
from lag_router._traffic.json_records import as_record, is_json, json_records
from lag_router._traffic.rows import LABEL_NAMES, Columns, Record, Row, is_blank, plain, to_row

Traffic = str | os.PathLike[str] | Iterable[Any]

_OTHER_FORMATS = {b"\xd0\xcf\x11\xe0": "xls, or has a password", b"PAR1": "Parquet"}
_OTHER_FORMATS |= {b"\x1f\x8b": "gzipped", b"%PDF": "a PDF"}
_OPENS_JSON = re.compile(r'\s*(?:\[\s*)?(?:\{\s*"|[{[]\s*$)')
_ENDS_IN_A_LABEL = re.compile(r"\t\s*(?:direct|retrieve|decompose|clarify)\s*$", re.IGNORECASE)


def read(
    traffic: Traffic,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    labels: bool = True,
    routes: Iterable[str] = (),
) -> Iterator[Row]:
    """Stream the rows of a file, of "langsmith:dataset/NAME" or of "langsmith:project/NAME".

    `traffic` may also be a DataFrame, or a list of messages or of dicts. Each row has `text`,
    `route`, `hops`, `history` and `source`. With `labels=False`, only `text` and `history` are
    read. `routes` names those of your own that a label may be.
    """
    columns = Columns.named(text_column, label_column, labels, routes)
    if isinstance(traffic, str) and traffic.startswith("langsmith:"):
        from lag_router._traffic.langsmith_rows import langsmith_rows

        return langsmith_rows(traffic, columns)
    if isinstance(traffic, str | os.PathLike):
        return _file_rows(Path(traffic), columns)
    if hasattr(traffic, "columns") and hasattr(traffic, "to_dict"):  # iterating gives its header
        traffic = _frame_rows(traffic)
    if isinstance(traffic, bytes | Mapping | IOBase) or not isinstance(traffic, Iterable):
        raise InputError(
            f"Give a file's path, or a list of messages or of dicts, not {type(traffic).__name__}."
        )
    return (
        item if isinstance(item, Row) else to_row(as_record(item, f"Row {n}", columns), columns)
        for n, item in enumerate(traffic, 1)
    )


def _frame_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    """Of Polars or pandas, which reads a Parquet file's lists as NumPy arrays."""
    for row in frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records"):
        yield {key: cell.tolist() if hasattr(cell, "tolist") else cell for key, cell in row.items()}


def _file_rows(path: Path, columns: Columns) -> Iterator[Row]:
    name = "The input" if str(path) == "-" else str(path)
    if os.path.isdir(path) and (fitted := FittedManifest.find(path)):
        # Its columns are ours, whatever the user calls those in the files beside it.
        ours = Columns.named(None, None, bool(columns.label))._replace(is_ours=True)
        path, columns = path / fitted.file("rows"), ours
    row, blanks, first_blank = None, 0, ""
    for record in _file_records(path, name, columns):
        row = to_row(record, columns)
        if not row.text:  # it may be a total, or a note under the table
            blanks, first_blank = blanks + 1, first_blank or record[0]
        yield row
    if row is None:
        warnings.warn(f"{name} has no rows.", stacklevel=1)
    if blanks:
        warnings.warn(
            f"{first_blank}: its message is blank. Such rows ({blanks:,} in all) are routed like "
            "the others, so remove any that are not traffic.",
            stacklevel=1,
        )


def _file_records(path: Path, name: str, columns: Columns) -> Iterator[Record]:
    try:
        with ExitStack() as stack:
            file: IO[bytes]
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            if not file.seekable():  # a pipe, and finding the encoding takes a pass of its own
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            yield from _records(file, name, path.suffix.lower(), columns)
    except OSError as error:
        raise InputError(f"Can't read {name:.300}: {error.strerror}. Check the path.") from None


def _records(file: IO[bytes], name: str, suffix: str, columns: Columns) -> Iterator[Record]:
    """The content says more than the suffix, which only settles doubts."""
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic == b"PK\x03\x04":
        from lag_router._traffic.workbooks import workbook_records

        return workbook_records(file, name, columns)
    for start_bytes, kind in _OTHER_FORMATS.items():
        if magic.startswith(start_bytes):
            raise InputError(f"{name} is {kind}. Save it as CSV, JSON Lines or a plain xlsx.")

    lines = read_lines(file, name)
    start = list(islice(lines, tables.HEADER_WITHIN))
    lines = chain(start, lines)
    first = next((line for line in start if not is_blank(line)), "")
    if suffix in (".json", ".jsonl", ".ndjson") or _looks_like_json(first, suffix):
        return json_records(lines, name, columns)
    header = tables.find_delimited_header(start, columns)
    is_table = suffix in (".csv", ".tsv", ".tab")
    if header and (is_table or _heads_a_table(header, start.index(first) + 1)):
        return tables.delimited(lines, header, name)
    if first and (is_table or columns.text != Columns().text or _has_labels(start)):
        raise columns.not_found(f"{name}, line {start.index(first) + 1}", [first.strip()])
    return (
        as_record(line, f"{name}, line {number}", columns)
        for number, line in enumerate(lines, 1)
        if not is_blank(line)
    )


def _looks_like_json(first: str, suffix: str) -> bool:
    if first.lstrip().startswith(("{", "[")) and is_json(first):
        return True
    return suffix != ".txt" and bool(_OPENS_JSON.match(first))


def _heads_a_table(header: tables.Header, first_line: int) -> bool:
    """Among plain lines, "Question, why is it slow?" is a message."""
    if header.known > 1 or (header.delimiter == "\t" and header.names[1:]):
        return True
    return header.line == first_line and not any(" " in plain(name) for name in header.names)


def _has_labels(start: list[str]) -> bool:
    """A table whose header we don't know must not pass for plain lines."""
    names = {plain(cell) for line in start[:1] for cell in re.split("[\t,;]", line)}
    return (len(names) > 1 and not names.isdisjoint(LABEL_NAMES)) or any(
        _ENDS_IN_A_LABEL.search(line[-100:]) for line in start
    )
