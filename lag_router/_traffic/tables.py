"""Rows under a header: CSV, TSV and a workbook's sheets."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from operator import eq
from typing import Any, NamedTuple

from lag_router._errors import InputError
from lag_router._traffic.rows import LABEL_NAMES, Columns, Record, is_blank, plain
from lag_router._types import ROUTES

HEADER_WITHIN = 100  # lines
ONE_COLUMN = "\x1f"  # a delimiter that no message holds
_DELIMITERS = ("\t", ",", ";", "|")
_MAX_CELL = 10_000_000
_MAX_TITLE = 3  # lines, past which they may well be rows
# A spreadsheet runs a cell that begins with one of these signs, or with their full-width forms.
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")

Cells = tuple[int, Sequence[Any]]  # a row's line number, and its cells


class Header(NamedTuple):
    known: int  # how many of its names we know
    line: int
    names: Sequence[Any]
    delimiter: str = ""


def guarded(text: str) -> str:
    """As a cell that a spreadsheet shows, and doesn't run."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unguarded(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and _FORMULA.match(cell) else cell


def find_header(start: Iterable[Cells], columns: Columns) -> Header | None:
    """A title may be "Query" too, so the row with the most names that we know wins."""
    known = {*columns.text, *columns.label, *LABEL_NAMES, "hops", "history", "user_input"}
    rows = dict(start)
    seen = {plain(cell) for cells in rows.values() for cell in cells}
    names = columns.spare if seen.isdisjoint(columns.text) else columns.text
    found = [
        Header(len(known.intersection(map(plain, cells))), line, cells)
        for line, cells in rows.items()
        if any(plain(cell) in names for cell in cells)
    ]
    best = max(found, key=lambda header: header.known, default=None)
    return None if best is None or _is_data(best, found, rows.get(best.line - 1, ())) else best


def _is_data(row: Header, others: Sequence[Header], above: Sequence[Any]) -> bool:
    """In a table whose header we don't know, a column of kinds may say "question" or "text"."""
    filled = [plain(cell) for cell in row.names if not is_blank(cell)]
    if row.known > 1 or not 1 < len(filled) <= sum(not is_blank(cell) for cell in above):
        return False
    recurs = any(other.names != row.names for other in others)
    return recurs or any(cell[0].isdigit() for cell in filled)


def find_delimited_header(start: Sequence[str], columns: Columns) -> Header | None:
    found = []
    for delimiter in _DELIMITERS:
        # Line by line, so that a stray quote in a title can't hide the header.
        rows = ((number, _loosely(line, delimiter)) for number, line in enumerate(start, 1))
        if header := find_header(rows, columns):
            found.append(header._replace(delimiter=delimiter if header.names[1:] else ONE_COLUMN))
    return max(found, key=lambda each: (each.known, -each.line, len(each.names)), default=None)


def delimited(lines: Iterator[str], header: Header, name: str) -> Iterator[Record]:
    above = enumerate(islice(lines, header.line), 1)
    check_title(((n, _loosely(line, header.delimiter)) for n, line in above), header, name)
    return under(header, _cells(lines, header, name), f"{name}, line")


def check_title(rows: Iterable[Cells], header: Header, name: str) -> None:
    """What stands above the header is skipped, so it must not be rows."""
    title = {n: cells for n, cells in rows if n < header.line and not all(map(is_blank, cells))}
    for line, cells in title.items():
        if any(plain(cell) in ROUTES for cell in cells):
            raise InputError(
                f"{name}, line {line}: it has a label, but the header is below it, on line "
                f"{header.line}. Move the header to the top."
            )
    if len(title) > _MAX_TITLE and header.known == 1:
        warnings.warn(
            f"{name}: line {header.line} is taken for the header, so the {len(title)} lines above "
            "it are skipped. If they are messages, put a line that says text at the top.",
            stacklevel=1,
        )


def under(header: Header, rows: Iterable[Cells], place: str) -> Iterator[Record]:
    names = [plain(name) for name in header.names]
    width = max(position for position, name in enumerate(names, 1) if name)
    is_ours = {"message", "route"} <= {*names}  # as `route --file` names them
    for line, cells in rows:
        if all(map(is_blank, cells)):
            continue
        if 1 < width <= len(cells) and all(map(eq, names, map(plain, cells))):
            continue  # files that were joined repeat their header
        if header.delimiter and not all(map(is_blank, cells[width:])):
            raise InputError(
                f"{place} {line}: it has more cells than the header's {width}. Put quotes around a "
                f"message that holds {header.delimiter!r}, or give every column a name."
            )
        named = cells[: len(names)]
        yield f"{place} {line}", zip_longest(names, map(_unguarded, named) if is_ours else named)


def _cells(lines: Iterator[str], header: Header, name: str) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    # Strict, because otherwise one unclosed quote swallows the rows after it.
    reader = csv.reader(taking(), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        taken.clear()
        number = header.line + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _despite_quotes(taken, header.delimiter)
            if cells is None:
                raise InputError(
                    f"{name}, line {number}: a cell's quotes don't pair up, or it is over 10 MB. "
                    'Close the quote, and write each " inside a cell as "".'
                ) from None
        if cells is None:
            return
        if len(taken) > 1 and all(line.count("\t") == len(header.names) - 1 > 0 for line in taken):
            warnings.warn(
                f"{name}, line {number}: quotes join {len(taken)} lines into one row, though each "
                'looks like a row. If they are rows, remove the " that opens a cell there.',
                stacklevel=1,
            )
        yield number, cells


def _despite_quotes(taken: list[str], delimiter: str) -> list[str] | None:
    """Padding may follow a quoted cell, and in TSV a message may merely begin with a quotation."""
    unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', "".join(taken))
    with suppress(csv.Error):
        return next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    if len(taken) == 1 and delimiter in ("\t", ONE_COLUMN):
        return taken[0].split(delimiter)
    return None


def _loosely(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
