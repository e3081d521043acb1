"""The records in JSON Lines, which is streamed, or in JSON, which is read whole."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from lag_router._decoding import MAX_LINE
from lag_router._errors import InputError
from lag_router._traffic.rows import CHAT_NAMES, Columns, Record, is_blank, plain

_WRAPPERS = ("data", "rows", "items", "results", "records", "examples")
_SHADOW_ROW = '{"version": 1, "time": "'
_SHADOW_WITHIN = 20  # lines
_VISIBLE = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)  # a tab typed into a string is no reason to refuse it


def is_json(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def json_records(lines: Iterator[str], name: str, columns: Columns) -> Iterator[Record]:
    values = _all_values(_without_torn_rows(lines, name), name)
    start = list(islice(values, 2))
    for where, value in chain(start, values):
        items = _items(value, columns, is_whole_file=len(start) == 1)
        if items is None:
            yield as_record(value, where, columns)
        for number, item in enumerate(items or (), 1):
            yield as_record(item, f"{where}, item {number}", columns)


def _without_torn_rows(lines: Iterator[str], name: str) -> Iterator[str]:
    """A full disk cuts a shadow row short anywhere, and may leave the next one on its line."""
    start = list(islice(lines, _SHADOW_WITHIN))
    is_shadow = any(_SHADOW_ROW in line and '"lag_route": ' in line for line in start)
    for number, line in enumerate(chain(start, lines), 1):
        if is_shadow and line.startswith("{") and not is_json(line):
            warnings.warn(
                f"{name}, line {number}: a row is cut short, so it is skipped.", stacklevel=1
            )
            last = line[max(line.rfind(_SHADOW_ROW), 0) :]
            line = last if is_json(last) else "\n"
        yield line


def _all_values(lines: Iterator[str], name: str) -> Iterator[tuple[str, Any]]:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not is_blank(line))
    for number, line in numbered:
        if is_json(line):
            texts: Iterable[tuple[int, str]] = chain([(number, line)], numbered)
        else:
            texts = [(number, _whole(chain([line], lines), f"{name}, line {number}"))]
        for first, text in texts:
            yield from _values(text, name, first)


def _whole(lines: Iterable[str], where: str) -> str:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > MAX_LINE:
            raise InputError(
                f"{where}: it is not a whole JSON value, and the file is over 100 MB. "
                "Save it as JSON Lines, one object a line, which has no limit."
            )
    return "".join(kept)


def _values(text: str, name: str, line: int) -> Iterator[tuple[str, Any]]:
    """There may be several, as when `jq` has printed JSON Lines."""
    start = end = 0
    while visible := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, visible.start()), visible.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = min(getattr(error, "pos", start), len(text.rstrip()))
            cause = getattr(error, "msg", "too deep or too long").removesuffix(" at")
            line += text.count("\n", start, at)
            raise InputError(
                f"{name}, line {line}: it is not valid JSON ({cause}). Mend it or remove it."
            ) from None
        yield f"{name}, line {line}", value


def _items(value: Any, columns: Columns, is_whole_file: bool) -> list[Any] | None:
    """The rows in a list, in a wrapper such as {"data": [...]}, or in columns. None for one row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    fields = {plain(key): each for key, each in value.items()}
    texts = [fields[key] for key in columns.text_among(fields) if key not in CHAT_NAMES]
    # Among many rows, a list is some field of a row, such as its tags.
    if (texts and not is_whole_file) or "inputs" in fields or isinstance(fields.get("chat"), dict):
        return None
    lists = {key: each for key, each in fields.items() if isinstance(each, list) and each}
    for key in _WRAPPERS:  # beside these, "message" or "query" is about the export
        if key in lists and _is_a_row(lists[key][0], columns):
            return lists[key]
    if not is_whole_file:
        return None
    if texts:
        return _from_columns(fields, texts[0])
    if len(lists) != 1 or not fields.keys().isdisjoint(columns.label):
        return None
    ((key, items),) = lists.items()
    is_chat = isinstance(items[0], dict) and {"content", "kwargs", "from"} & items[0].keys()
    return None if is_chat and key in CHAT_NAMES else items


def _is_a_row(item: Any, columns: Columns) -> bool:
    names = {*columns.text, *columns.spare, "messages", "inputs"}
    return isinstance(item, dict) and not names.isdisjoint(map(plain, item))


def _from_columns(fields: dict[str, Any], texts: Any) -> list[Any] | None:
    """As pandas saves them, by row number, or as lists of one length."""
    if isinstance(texts, dict) and texts and all(map(str.isdigit, texts)):
        table = {key: column for key, column in fields.items() if isinstance(column, dict)}
        return [{key: column.get(row) for key, column in table.items()} for row in texts]
    if isinstance(texts, list) and texts and isinstance(texts[0], str):
        lists = {key: column for key, column in fields.items() if isinstance(column, list)}
        with suppress(ValueError):
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return None


def as_record(item: Any, where: str, columns: Columns) -> Record:
    if isinstance(item, Mapping):
        return where, item.items()
    if not (isinstance(item, str) or is_blank(item)):  # a column of messages may have gaps
        raise InputError(
            f'{where}: a row should be a message, or an object such as {{"text": "..."}}, not '
            f"{item!r:.60}. Mend it or remove it."
        )
    return where, [(columns.text[0], item)]
