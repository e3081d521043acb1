"""`lag-router route`: one message, each line of the input, or every row of a file."""

import csv
import io
import json
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from lag_router._cli.options import (
    ConfigFile,
    Overwrite,
    TextColumn,
    configured_router,
    refuse_to_overwrite,
)
from lag_router._cli.terminal import (
    complain,
    console,
    counted,
    one_line,
    printable,
    progress,
    show_route,
    show_signals,
    show_trace,
)
from lag_router._decoding import read_lines
from lag_router._errors import InputError
from lag_router._routing.conversation import Conversation
from lag_router._routing.router import Router, engine_of
from lag_router._scoring.scorer import Trace
from lag_router._traffic.reader import read
from lag_router._traffic.rows import Row
from lag_router._traffic.tables import guarded
from lag_router._tuning.saving import staged
from lag_router._tuning.trials import routed
from lag_router._types import ROUTES, Decision

_DECISIONS = (
    # A spreadsheet saves without these quotes, so labels that were corrected in one are safe.
    rb'\xef\xbb\xbf"message","route",.*"reason"'
    rb'|\{"message": "(?:[^"\\]|\\.)*+", "route": .*"reason": '
)


def route(
    message: Annotated[
        str | None,
        typer.Argument(help="Leave it out to read one message a line from standard input."),
    ] = None,
    file: Annotated[
        str | None, typer.Option(help="Route every row of a file, and print CSV or JSON Lines.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="With --file: write to this file.")
    ] = None,
    overwrite: Overwrite = False,
    text_column: TextColumn = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    trace: Annotated[
        bool, typer.Option("--trace", help="Add raw signals, tokens and cues.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Show a message's route, the reason, and its three signals, or route a whole file."""
    if file is None and (output or text_column):
        raise InputError("--output and --text-column go with --file.")
    if file is not None and message is not None:
        raise InputError("Give a message or --file, not both.")
    router = configured_router(config).load()
    if file is not None:
        refuse_to_overwrite(output, [file], config, b"" if overwrite else _DECISIONS)
        route_file(router, file, text_column, output, as_json, trace)
        return
    out = console()
    piped = message is None
    for text in _lines() if message is None else [message]:
        decision = router.route(text)
        traced = trace_of(router, text) if trace else None
        if as_json:
            extra = {"trace": traced.to_dict()} if traced else {}
            print(json.dumps({"message": text, **decision.to_dict(), **extra}), flush=True)
            continue
        if piped:
            out.print(f"> {one_line(text)}", style="bold")
        show_route(out, decision)
        show_signals(out, decision, router.config)
        if traced:
            show_trace(out, traced)
        if piped:
            out.print()


def _lines() -> Iterator[str]:
    """Blank lines count too, so that line n of the JSON belongs to line n of the input."""
    if sys.stdin.isatty():
        print("Type one message a line. Ctrl-D ends.", file=sys.stderr)
    for line in read_lines(sys.stdin.buffer, "The input"):
        yield line.removesuffix("\n")


def route_file(
    router: Router,
    source: str,
    text_column: str | None,
    output: Path | None,
    as_json: bool,
    trace: bool,
) -> None:
    def rows() -> Iterator[Row]:
        return read(source, text_column=text_column, labels=False)

    if output and os.path.isdir(output):
        raise InputError(f"{output} is a folder. Give -o a file's path, such as routed.csv.")
    suffix = output.suffix.lower() if output else ""
    if suffix in (".xlsx", ".xls", ".tsv"):
        raise InputError(f"-o writes CSV or JSON Lines, not {suffix}. End it in .csv or .jsonl.")
    as_json = as_json or suffix in (".json", ".jsonl", ".ndjson")
    shares: Counter[str] = Counter()
    with progress(bool(output) or not sys.stdout.isatty()) as bar:
        # Reading is quick, so a bad line is reported before any time is spent on routing.
        with warnings.catch_warnings(action="ignore"):  # the second reading gives them
            total = sum(1 for _ in rows()) if os.path.isfile(source) else None
        with _opened(output, as_json) as out:
            table = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            blank = Decision(route="retrieve", reason="").to_dict()
            header = ["message", *_flat(blank), "history", *(["trace"] if trace else [])]
            if not as_json:
                table.writerow(header)
            decided = routed(engine_of(router), rows())
            for row, (decision, _) in counted(bar, decided, "Routing", total):
                shares[decision.route] += 1
                fields = {"message": row.text, **decision.to_dict()}
                if row.history:  # without it, a follow-up's corrected label would mislead `fit`
                    fields["history"] = list(row.history)
                if trace:
                    fields["trace"] = trace_of(router, row.text).to_dict()
                if as_json:
                    out.write(f"{json.dumps(fields, default=str)}\n")
                else:
                    rest = map(_cell, map(_flat(fields).get, header[1:]))
                    table.writerow([guarded(printable(row.text)), *rest])
    count = shares.total()
    routes = (*ROUTES, *router.config.routes)
    each = (f"{route} {shares[route] / max(count, 1):.1%}" for route in routes)
    complain(f"{count:,} {'message' if count == 1 else 'messages'}: {', '.join(each)}")


def trace_of(router: Router, message: str) -> Trace:
    """Of the message as it is scored, without a leading /mode."""
    return router.scorer.trace(Conversation.read(message).text)


@contextmanager
def _opened(output: Path | None, as_json: bool) -> Iterator[TextIO]:
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        yield sys.stdout
        sys.stdout.flush()
        return
    encoding = "utf-8" if as_json else "utf-8-sig"  # without the mark, Excel assumes its code page
    with staged(output) as draft, draft.open("w", encoding=encoding, errors="replace") as file:
        yield file


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= value if name == "complexity" else {name: value}
    return flat


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    if isinstance(value, list | dict):
        # Where a spreadsheet splits at semicolons, what follows one would begin a cell.
        return json.dumps(value, default=str).replace(";", "\\u003b")
    if not isinstance(value, str):
        return value
    # There, quotes hold only in the first cell, so each piece of another may become a cell.
    return "".join(map(guarded, re.split("([;\n])", printable(value))))
