"""A LangSmith dataset's examples, or a project's runs, as rows."""

import asyncio
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from lag_router._errors import InputError, needs_extra
from lag_router._traffic.rows import Columns, Row, to_row

with needs_extra("langsmith", "langsmith"):
    import langsmith
    from langsmith.utils import LangSmithError

_DAYS, _MAX_RUNS = 30, 100_000
_REFUSALS = ("AuthenticationError", "PermissionDeniedError", "LangSmithAuthError")


def langsmith_rows(source: str, columns: Columns) -> Iterator[Row]:
    kind, _, name = source.removeprefix("langsmith:").partition("/")
    if kind not in ("dataset", "project") or not name:
        raise InputError(f"{source} should be langsmith:dataset/NAME or langsmith:project/NAME.")
    try:
        client = langsmith.Client(auto_batch_tracing=False)
        yield from (_examples if kind == "dataset" else _runs)(client, name, source, columns)
    except (LangSmithError, langsmith.LangsmithError, OSError) as error:
        # The client's own message may quote the key.
        cause = type(error).__name__
        remedy = "the name, LANGSMITH_ENDPOINT and LANGSMITH_WORKSPACE_ID"
        remedy = "LANGSMITH_API_KEY" if cause in _REFUSALS else remedy
        raise InputError(f"Can't read {source} ({cause}). Check {remedy}.") from None


def _examples(client: Any, name: str, source: str, columns: Columns) -> Iterator[Row]:
    for example in client.list_examples(dataset_name=name):
        fields = {"inputs": example.inputs, "outputs": example.outputs}
        yield to_row((f"{source}, example {example.id}", fields.items()), columns)


def _runs(client: Any, name: str, source: str, columns: Columns) -> Iterator[Row]:
    """A run's route is what a router chose, which is no label."""
    project = str(client.read_project(project_name=name).id)
    with ThreadPoolExecutor(1) as pool:  # a notebook's own event loop is already running
        runs = pool.submit(asyncio.run, _root_runs(client, project)).result()
    if len(runs) == _MAX_RUNS:
        warnings.warn(f"Only {_MAX_RUNS:,} of the runs in {source} are read.", stacklevel=1)
    problems = []
    for run in runs:
        try:
            record = f"{source}, run {run.id}", (run.inputs or {}).items()
            yield to_row(record, columns._replace(label=()))
        except InputError as problem:  # a project traces other things too
            problems.append(problem)
    if len(problems) == len(runs):
        raise next(iter(problems), InputError(f"{source} has no runs in the last {_DAYS} days."))
    if problems:
        warnings.warn(
            f"{len(problems):,} of {len(runs):,} runs hold no message. The first is {problems[0]}",
            stacklevel=1,
        )


async def _root_runs(client: Any, project: str) -> list[Any]:
    since = datetime.now(UTC) - timedelta(days=_DAYS)
    runs = []
    try:
        async for run in client.runs.query(
            project_ids=[project],
            is_root=True,
            min_start_time=since,
            selects=["ID", "INPUTS"],
            page_size=1000,
        ):
            runs.append(run)
            if len(runs) == _MAX_RUNS:
                break
    except langsmith.NotFoundError:  # a self-hosted server before 0.16 has only the older query
        if not hasattr(client, "list_runs"):
            raise
        older = client.list_runs(project_id=project, is_root=True, start_time=since)
        runs = list(islice(older, _MAX_RUNS))
    return runs
