"""The rows of an xlsx workbook's sheets."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from lag_router._errors import InputError, needs_extra
from lag_router._traffic import tables
from lag_router._traffic.rows import Columns, Record, is_blank

with needs_extra("tuning", "openpyxl"):
    import openpyxl
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

_MAX_UNPACKED = 2_000_000_000
# openpyxl has no error of its own for a damaged file. XML's errors are SyntaxErrors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, OSError, TypeError, ValueError)


def workbook_records(file: IO[bytes], name: str, columns: Columns) -> Iterator[Record]:
    try:
        yield from _records(file, name, columns)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"{name} is damaged, or is not xlsx. Save it again, or as CSV.") from None


def _records(file: IO[bytes], name: str, columns: Columns) -> Iterator[Record]:
    if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > _MAX_UNPACKED:
        raise InputError(f"{name} unpacks to over 2 GB. Save it as CSV, which has no limit.")
    with warnings.catch_warnings(action="ignore"):  # about styles, which we don't read
        values, formulas = (
            openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False)
        )
    found, skipped = False, {}
    for sheet, typed in zip(values.worksheets, formulas.worksheets, strict=True):
        if sheet.sheet_state != "visible":
            warnings.warn(
                f"{name}: the sheet {sheet.title} is hidden, so it is skipped.", stacklevel=1
            )
            continue
        rows = _cells(sheet, typed)
        start = list(islice(rows, tables.HEADER_WITHIN))
        if header := tables.find_header(start, columns):
            found, place = True, f"{name}, sheet {sheet.title}"
            tables.check_title(start, header, place)
            yield from tables.under(header, chain(start[header.line :], rows), f"{place}, row")
        elif filled := [cell for _, cells in start for cell in cells if not is_blank(cell)]:
            skipped[sheet.title] = filled[:10]
    if not found:
        raise columns.not_found(f"{name}, row 1", next(iter(skipped.values()), ()))
    for title in skipped:
        warnings.warn(f"{name}: the sheet {title} has no column of messages.", stacklevel=1)


def _cells(sheet: Any, typed: Any) -> Iterator[tables.Cells]:
    """A message that begins with = may be stored as a formula that was never worked out."""
    for each in (sheet, typed):
        each.reset_dimensions()  # some programs understate them, which would cut rows off
    for number, pair in enumerate(zip(sheet.rows, typed.values, strict=True), 1):
        cells = [_cell(cell, formula) for cell, formula in zip(*pair, strict=True)]
        yield number, cells


def _cell(cell: Any, formula: Any) -> Any:
    value = cell.value
    # The type "str" marks a formula that was worked out, and gave a blank.
    if (value is None and cell.data_type != "str") or value == "#NAME?":
        is_range = isinstance(formula, ArrayFormula | DataTableFormula)
        value = getattr(formula, "text", None) if is_range else formula
    return unescape(value) if isinstance(value, str) else "" if value is None else value
