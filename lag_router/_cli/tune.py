"""`lag-router eval`, `calibrate` and `fit`. Each imports the `tuning` extra only when it runs."""

import json
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lag_router._cli.options import (
    AsJson,
    ConfigFile,
    LabelColumn,
    Overwrite,
    Sources,
    TextColumn,
    configured_router,
    refuse_to_overwrite,
)
from lag_router._cli.terminal import complain, console, counted, printable, progress, show_table
from lag_router._config import layers
from lag_router._errors import InputError
from lag_router._routing.router import Router
from lag_router._traffic.reader import read
from lag_router._traffic.rows import Row
from lag_router._tuning.saving import save

if TYPE_CHECKING:
    from lag_router.tuning import Report, Tuning

_GATED = ("accuracy", "macro_f1")
_PAGE = rb"(?s)<!doctype html>.*<title>Routing report"


def evaluate(
    files: Sources,
    html: Annotated[
        Path | None, typer.Option(help="Write a report with plots to this file.")
    ] = None,
    overwrite: Overwrite = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(help="Exit with 1 below this macro-F1, as 0.8, or as accuracy=0.9."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(help="A model's price for a million tokens in and out, as cheap=0.1/0.4."),
    ] = None,
    assume: Annotated[
        list[str] | None, typer.Option(help="What the costs assume, as answer_tokens=400.")
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Measure the router on labelled messages, and work out what it costs."""
    from lag_router import tuning
    from lag_router._tuning.origin import noted_warnings

    floors = _numbers("--fail-under", fail_under, default="macro_f1")
    if not all(name in _GATED and 0 <= floor <= 1 for name, floor in floors.items()):
        raise InputError(f"--fail-under takes {' or '.join(_GATED)}, from 0 to 1, as in 0.8.")
    refuse_to_overwrite(html, files, config, b"" if overwrite else _PAGE)
    priced = _pairs("--price", "MODEL=INPUT/OUTPUT, as in cheap=0.1/0.4", price)
    prices: dict[str, Any] = {model: each.split("/") for model, each in priced.items()}
    assumed = _pairs("--assume", "NAME=VALUE", assume)
    with noted_warnings() as of_the_config:
        router = configured_router(config).load()
    with (
        noted_warnings() as warned,
        _rows(router, files, text_column, label_column, "Routing") as rows,
    ):
        report = tuning.evaluate(rows, router, prices=prices, assume=assumed)
    if floors and not report.labelled:
        raise InputError("--fail-under needs labels. Add a column named route, or leave it out.")
    unsaid = [warning for warning in report.warnings if warning not in warned]

    options = {"--config": config, "--text-column": text_column, "--label-column": label_column}
    known_here = {
        "files": files,
        "options": {name: str(value) for name, value in options.items() if value},
        "warnings": [*of_the_config, *report.warnings],
    }
    report = report.model_copy(update=known_here)
    if html:
        save(html, report.to_html())
    for warning in unsaid:
        complain(f"Warning: {warning}")
    _show(report, as_json, report.verdict)
    failed = {name: floor for name, floor in floors.items() if getattr(report, name) < floor}
    for name, floor in failed.items():
        complain(f"Failed: {name} is {getattr(report, name):.4f}, under {floor:g}.")
    if failed:
        raise typer.Exit(1)


def calibrate(
    files: Sources,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The TOML file to write. Its other settings stay."),
    ] = None,
    budget: Annotated[
        list[str] | None, typer.Option(help="The greatest share, as decompose=15% or capable=20%.")
    ] = None,
    cost: Annotated[
        list[str] | None, typer.Option(help="What choosing a route wrongly costs, as direct=10.")
    ] = None,
    spend: Annotated[
        bool, typer.Option("--spend", help="Fill the budget. It raises the bill.")
    ] = False,
    labels: Annotated[bool, typer.Option(help="Whether to read the file's labels.")] = True,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Fit σ, the weights and the thresholds to a budget, or to labels."""
    from lag_router import tuning

    limits, costs = _numbers("--budget", budget, default="decompose"), _numbers("--cost", cost)
    refuse_to_overwrite(output, files)
    present = output if output and layers.config_file(output).is_file() else None
    router = _router(config or present)
    with _rows(router, files, text_column, label_column, "Calibrating", labels) as rows:
        result = tuning.calibrate(
            rows, output, budget=limits, costs=costs, spend=spend, router=router
        )
    _show(result, as_json)
    complain(_how_to_use(output) if output else "Nothing was written. Add -o lag.toml to keep it.")


def fit(
    files: Sources,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The folder to write. It keeps the labelled rows."),
    ],
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Teach the model your own labels, and list the messages most worth labelling next."""
    from lag_router import tuning

    present = output if (output / "lag.toml").is_file() else None
    router = _router(config or present)
    with _rows(router, files, text_column, label_column, "Fitting") as rows:
        result = tuning.fit(rows, output, router=router)
    _show(result, as_json)
    complain(_how_to_use(output))


def _router(config: Path | None) -> Router:
    with warnings.catch_warnings(action="ignore"):  # they would only advise this very command
        return configured_router(config)


@contextmanager
def _rows(
    router: Router,
    files: list[str],
    text: str | None,
    label: str | None,
    doing: str,
    labels: bool = True,
) -> Iterator[Iterator[Row]]:
    own = list(router.config.routes)
    each = (read(f, text_column=text, label_column=label, labels=labels, routes=own) for f in files)
    with progress() as bar:
        yield counted(bar, chain.from_iterable(each), doing)


def _pairs(option: str, form: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for item in given or ():
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not (name and value):
            raise InputError(f"{option} takes {form}, once for each, not {item!r:.60}.")
        pairs[name] = value
    return pairs


def _numbers(option: str, given: list[str] | None, default: str = "") -> dict[str, float]:
    numbers = {}
    for item in given or ():
        name, _, value = (part.strip() for part in item.rpartition("="))
        name = name.lower().replace("-", "_") or default
        try:
            numbers[name] = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"{option} takes NAME=NUMBER, once for each, not {item!r:.60}.")
    return numbers


def _show(result: "Report | Tuning", as_json: bool, verdict: Sequence[str] = ()) -> None:
    if as_json:
        print(json.dumps(result.to_dict()))
        return
    out = console()
    for sentence in verdict:
        out.print(printable(sentence), end="\n\n")
    for table in result._tables():
        show_table(out, *table)


def _how_to_use(path: Path) -> str:
    return (
        f"Wrote {path}. Use it with --config {shlex.quote(str(path))}, "
        f"or Router(Config.load({json.dumps(str(path), ensure_ascii=False)}))."
    )
