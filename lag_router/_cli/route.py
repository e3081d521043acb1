"""`lag-router route`."""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, cast

import typer

from lag_router._cli.files import refuse_to_overwrite
from lag_router._cli.options import ConfigFile, TextColumn, configured_router
from lag_router._cli.route_file import route_file, trace_of
from lag_router._cli.show import show_route, show_signals, show_trace
from lag_router._cli.terminal import console, one_line
from lag_router._errors import InputError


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
        refuse_to_overwrite(output, [file], config)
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
    stream = cast("io.BufferedReader", sys.stdin.buffer)
    encoding = json.detect_encoding(stream.peek(4)[:4])
    lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    for number, line in enumerate(lines, 1):
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError(
                f"Line {number} of the input is not UTF-8. Save it as UTF-8."
            ) from None
        yield line.removesuffix("\n")
