"""The options that several commands share, and the router that --config makes."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lag_router._config import Config
from lag_router._config.layers import config_file
from lag_router._errors import InputError
from lag_router._routing.router import Router, engine_of, with_engine
from lag_router._tuning.saving import writing

Sources = Annotated[
    list[str],
    typer.Argument(
        help="CSV, TSV, JSON, JSON Lines, xlsx or plain lines; "
        "or langsmith:dataset/NAME or langsmith:project/NAME.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option(help="A TOML file of settings, or a folder that `fit` wrote.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that this command did not write.")
]
TextColumn = Annotated[str | None, typer.Option(help="The column that holds the messages.")]
LabelColumn = Annotated[str | None, typer.Option(help="The column that holds the labels.")]


def configured_router(file: Path | None, **overrides: Any) -> Router:
    """A command has no old router to stand behind, so in shadow it shows our own choices."""
    config = Config.load(file, **overrides)
    if config.rollout.state != "shadow":
        return Router(config)
    rollout = config.rollout.model_copy(update={"state": "on"})
    router = Router(config.model_copy(update={"rollout": rollout}))
    # Its config still says shadow, or a file that is written from it would go live.
    return with_engine(router, replace(engine_of(router), config=config))


def refuse_to_overwrite(
    output: Path | None, sources: Iterable[str], config: Path | None = None, ours: bytes = b""
) -> None:
    """A file is replaced only if it is no input, and is empty or opens as the pattern `ours`."""
    if not (output and os.path.isfile(output)):
        return
    for source in [*sources, *([str(config_file(config))] if config else [])]:
        with suppress(OSError):  # the reader will say so
            status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            if os.path.samestat(status, output.stat()):
                raise InputError(f"{output} is the input too. Write to another path.")
    with writing(output), output.open("rb") as file:
        start = file.read(1_000_000)
    if start and not re.match(ours, start):
        raise InputError(
            f"{output} exists, and is not as this command writes it, so it may be your own work. "
            "Write to another path, or add --overwrite."
        )
