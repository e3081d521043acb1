"""Reading the data sets, and stating a figure with its interval."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from scipy import stats

Row = dict[str, Any]


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    return parser


def read_rows(path: Path) -> list[Row]:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Point --data at the data sets: docs/benchmarks.md.")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def share(outcomes: Sequence[bool]) -> str:
    """With a 95% Wilson interval."""
    low, high = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.mean(outcomes):.1%} ({low:.1%} to {high:.1%}), n = {len(outcomes)}"


def estimate(*columns: Sequence[Any], statistic: Callable[..., Any] = np.mean) -> str:
    """With a 95% bootstrap interval over the rows."""
    low, high = stats.bootstrap(
        columns, statistic, n_resamples=1000, paired=True, method="percentile", rng=0
    ).confidence_interval
    return f"{statistic(*columns):.3f} ({low:.3f} to {high:.3f})"


def timed(call: Callable[..., object], argument: object) -> float:
    started = perf_counter()
    call(argument)
    return (perf_counter() - started) * 1000
