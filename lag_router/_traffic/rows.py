"""One message with its label, from a record of any format."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Self

from lag_router._errors import InputError
from lag_router._routing.conversation import Conversation
from lag_router._traffic.chats import as_turns, split_chat
from lag_router._types import ROUTES

TEXT_NAMES = ("text", "question", "query", "input", "message")
LABEL_NAMES = ("route", "label")
CHAT_NAMES = ("messages", "conversations", "conversation")
_INPUT_NAMES = ("input", "inputs")
_HISTORY_NAMES = ("history", "chat_history")
NOTHING = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null", "<na>")
_MAY_BE_A_CHAT = re.compile(r"""[\s\[]*\{\s*["']""")
_PADDING = re.compile(r"[\s\ufeff\u200b]+")

# Where a record stands, such as "traffic.csv, line 7", and its fields.
Record = tuple[str, Iterable[tuple[Any, Any]]]


class _Fields(NamedTuple):
    text: str
    route: str | None = None
    hops: int | None = None
    history: tuple[Mapping[str, Any], ...] = ()


class Row(_Fields):
    """It unpacks into four values, which programs rely on, so the rest are only attributes."""

    source: str | None = None
    recorded: tuple[str, str | None] | None = None  # our route and source, in a shadow row
    milliseconds: tuple[float, float] | None = None  # that the old router took there, and we did

    def _replace(self, **changes: Any) -> Self:
        row = super()._replace(**{k: changes.pop(k) for k in self._fields if k in changes})
        vars(row).update(vars(self), **changes)
        return row


class Columns(NamedTuple):
    """The names under which a message and its label may stand."""

    text: tuple[str, ...] = TEXT_NAMES
    label: tuple[str, ...] = LABEL_NAMES
    spare: tuple[str, ...] = ("user_input", *CHAT_NAMES)  # for a row with none of `text`
    routes: tuple[str, ...] = ROUTES  # that a label may name
    is_ours: bool = False  # we wrote the file, so its labels have been checked

    @classmethod
    def named(
        cls, text: str | None, label: str | None, labels: bool, own_routes: Iterable[str] = ()
    ) -> "Columns":
        label_names = (plain(label),) if label else LABEL_NAMES
        columns = cls(label=label_names if labels else (), routes=(*ROUTES, *own_routes))
        return columns._replace(text=(plain(text),), spare=()) if text else columns

    def text_among(self, names: Collection[str]) -> tuple[str, ...]:
        """Those of these names under which the message stands."""
        usual = tuple(name for name in self.text if name in names)
        if usual == ("query", "message") and "reason" in names:
            return ("message",)  # of a decision, whose query was made from it
        return usual or tuple(name for name in (*self.spare, "messages") if name in names)[:1]

    def not_found(self, where: str, seen: Iterable[Any]) -> InputError:
        return InputError(
            f"{where}: no column is named {' or '.join(self.text)} (found "
            f"{', '.join(map(str, seen)) or 'none':.200}). Name the messages' column so, or give "
            "its name as --text-column. A file of one message a line, with no header, ends in .txt."
        )


def plain(name: Any) -> str:
    """A header or a label, whatever its letter case and padding."""
    return _plain(str(name)[:200])


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return _PADDING.sub(" ", name).strip().lower()


def to_row(record: Record, columns: Columns) -> Row:
    where, pairs = record
    fields = [(plain(name), value) for name, value in _unnested(pairs, columns)]
    names = [name for name, _ in fields]
    if not (text_names := columns.text_among(names)):
        raise columns.not_found(where, names)
    try:
        text, history = _message(_one(fields, text_names, "--text-column"))
        history = _history(_one(fields, _HISTORY_NAMES)) or history
        if history:
            Conversation.read("", history)
        row = Row(text, history=tuple(history))
        return _labelled(row, fields, columns) if columns.label else row
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _labelled(row: Row, fields: list[tuple[str, Any]], columns: Columns) -> Row:
    label = _one(fields, columns.label, "--label-column", by_meaning=True)
    source, our_route, our_source = (
        next((_name(value) for name, value in fields if name == wanted), None)
        for wanted in ("source", "lag_route", "lag_source")
    )
    routes = columns.routes
    if our_route or columns.is_ours:  # its router knew the route, even if this one doesn't
        routes += tuple(filter(None, (_name(v) for name, v in fields if name == "route")))
    return row._replace(
        route=_route(label, routes),
        hops=_hops(_one(fields, ("hops",), by_meaning=True)),
        source=source,
        recorded=(our_route, our_source) if our_route else None,
        milliseconds=_milliseconds(dict(fields)) if our_route else None,
    )


def _milliseconds(fields: Mapping[str, Any]) -> tuple[float, float] | None:
    """Earlier releases recorded none."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        theirs, ours = float(fields["old_ms"]), float(fields["lag_ms"])
        if 0 <= theirs < math.inf and 0 <= ours < math.inf:
            return theirs, ours
    return None


def _name(value: Any) -> str | None:
    return value.strip() if isinstance(value, str) and plain(value) not in NOTHING else None


def _unnested(pairs: Iterable[tuple[Any, Any]], columns: Columns) -> Iterable[tuple[Any, Any]]:
    """Tracing tools keep the message under "inputs", and the label under "outputs"."""
    for name, cell in pairs:
        key = plain(name)
        value = _parsed(cell) if key in (*_INPUT_NAMES, "outputs") else cell
        if not isinstance(value, dict):
            yield name, cell
        elif key in (*_INPUT_NAMES, "chat") and (
            columns.text_among({*map(plain, value)}) or key not in (*columns.text, "chat")
        ):
            yield from _unnested(value.items(), columns)
        elif key == "outputs":
            yield from (
                p for p in value.items() if plain(p[0]) in (*columns.label, "hops", "source")
            )
        elif not (key == "history" and "currentId" in value):  # Open WebUI's tree of every edit
            yield name, cell


def _parsed(cell: Any) -> Any:
    """A table holds a list or an object as JSON, or as pandas prints it."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{", "(")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell.strip())
    return cell


def _one(
    fields: list[tuple[str, Any]], names: tuple[str, ...], flag: str = "", by_meaning: bool = False
) -> Any:
    """The value under any of these names. Two that disagree are ambiguous."""
    found = [(name, value) for name, value in fields if name in names and not is_blank(value)]
    if not found:
        return None
    if by_meaning:
        found = [(name, plain(value)) for name, value in found if plain(value) not in NOTHING]
    for name, value in found[1:]:
        if value != found[0][1]:
            choose = f", or choose with {flag}" if flag and name != found[0][0] else ""
            raise InputError(f"the columns {found[0][0]} and {name} disagree. Rename one{choose}.")
    return found[0][1] if found else None


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or bool(_PADDING.fullmatch(value))
    return value is None or str(value) in ("nan", "<NA>", "[]")  # as pandas leaves a gap


def _message(value: Any) -> tuple[str, list[dict[str, Any]]]:
    if isinstance(value, list | tuple | Mapping):
        return split_chat(value)
    if isinstance(value, str) and _MAY_BE_A_CHAT.match(value):
        with suppress(InputError):  # then it is JSON that the person pasted
            return split_chat(_parsed(value))
    text = "" if value is None else unicodedata.normalize("NFC", str(value))
    return text.replace("\r\n", "\n").replace("\xa0", " ").strip(), []


def _history(value: Any) -> list[dict[str, Any]]:
    is_absent = value is None or (isinstance(value, str) and plain(value) in NOTHING)
    return [] if is_absent else as_turns(_parsed(value))


def _route(label: str | None, routes: tuple[str, ...]) -> str | None:
    route = next((route for route in routes if plain(route) == label), None)
    if label is None or route:
        return route
    raise InputError(
        f"the label {label!r:.60} is not one of {', '.join(routes)}. Mend it, leave it blank, or "
        "choose another column with --label-column. A route of your own must be in the config."
    )


def _hops(value: str | None) -> int | None:
    if value is None:
        return None
    with suppress(ValueError):
        if (number := float(value.replace(",", "."))).is_integer() and 0 <= number < 1e6:
            return int(number)
    raise InputError(f"hops is {value!r:.60}. Give a whole number, or leave it blank.")
