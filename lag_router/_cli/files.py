"""What the commands that read traffic have in common."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lag_router._config.layers import config_file
from lag_router._errors import InputError

T = TypeVar("T")


def refuse_to_overwrite(
    output: Path | None, sources: Iterable[str], config: Path | None = None
) -> None:
    if not (output and os.path.isfile(output)):
        return
    for source in [*sources, *([str(config_file(config))] if config else [])]:
        with suppress(OSError):  # the reader will say so
            status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            if os.path.samestat(status, output.stat()):
                raise InputError(f"{output} is the input too. Write to another path.")


def progress(shown: bool = True) -> Progress:
    """On standard error, and only at a terminal."""
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not (shown and sys.stderr.isatty()),
    )


def counted(bar: Progress, rows: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    task = bar.add_task(doing, total=total)
    count = 0
    for count, row in enumerate(rows, 1):
        if count % 100 == 0:
            bar.update(task, completed=count)
        yield row
    bar.update(task, completed=count)
