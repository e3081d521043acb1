"""The records in JSON Lines, which is streamed, or in JSON, which is read whole."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from lag_router._errors import InputError
from lag_router._tuning.lines import MAX_LINE
from lag_router._tuning.rows import Columns, Record, is_blank, plain

_VISIBLE = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)  # a tab typed into a string is no reason to refuse it


def is_json(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def json_records(lines: Iterator[str], name: str, columns: Columns) -> Iterator[Record]:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not is_blank(line))
    for number, line in numbered:
        if is_json(line):
            texts: Iterable[tuple[int, str]] = chain([(number, line)], numbered)
        else:
            texts = [(number, _whole(chain([line], lines), f"{name}, line {number}"))]
        for first, text in texts:
            for where, value in _values(text, name, first):
                yield from _records(value, where, columns)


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


def _records(value: Any, where: str, columns: Columns) -> Iterator[Record]:
    items = _items(value, columns)
    if items is None:
        yield as_record(value, where, columns)
        return
    for number, item in enumerate(items, 1):
        yield as_record(item, f"{where}, item {number}", columns)


def _items(value: Any, columns: Columns) -> list[Any] | None:
    """The rows in a list, in a wrapper such as {"data": [...]}, or in pandas' columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    texts = [each for key, each in value.items() if plain(key) in columns.text]
    if texts:
        first = texts[0]
        if not (isinstance(first, dict) and first and all(map(str.isdigit, first))):
            return None
        table = {key: column for key, column in value.items() if isinstance(column, dict)}
        return [{key: column.get(row) for key, column in table.items()} for row in first]
    lists = [each for each in value.values() if isinstance(each, list) and each]
    if len(lists) != 1 or "inputs" in value or any(plain(key) in columns.label for key in value):
        return None
    is_chat = isinstance(lists[0][0], dict) and {"content", "kwargs"} & lists[0][0].keys()
    return None if is_chat and "messages" in value else lists[0]


def as_record(item: Any, where: str, columns: Columns) -> Record:
    if isinstance(item, str):
        return where, [(columns.text[0], item)]
    if not isinstance(item, Mapping):
        raise InputError(
            f'{where}: a row should be a message, or an object such as {{"text": "..."}}, not '
            f"{item!r:.60}. Mend it or remove it."
        )
    return where, item.items()
