"""What the commands that read traffic have in common."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lag_router._errors import InputError

T = TypeVar("T")


def refuse_to_overwrite(output: Path | None, sources: Iterable[str]) -> None:
    for source in sources:
        if output and os.path.isfile(source) and output.exists() and output.samefile(source):
            raise InputError(f"{output} is the input too. Give -o another path.")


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
