"""Route a Parquet log with Ray Data on this machine, one model to a worker."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads these as it is imported. The second keeps it on loopback, on Linux too.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# By default its workers give way to every other process, and crawl on a busy machine.
os.environ.setdefault("RAY_worker_niceness", "0")
# It would start eight more processes just to read the files' footers, which suits a remote store.
os.environ.setdefault("RAY_DATA_PARQUET_FOOTER_NUM_ACTORS", "1")

import pyarrow as pa
import pyarrow.dataset
import ray

from lag_router import Config, LagRouterError, Router

ADDED = pa.schema(
    {
        "lag_route": pa.string(),
        "lag_reason": pa.string(),
        "lag_load": pa.float64(),
        "lag_flags": pa.list_(pa.string()),
    }
)


class Worker:
    """Ray makes one of these in each process, so the model loads once there."""

    def __init__(self, column: str, config: Config) -> None:
        self.column = column
        self.router = Router(config).load()

    def __call__(self, batch: pa.Table) -> pa.Table:
        decisions = self.router.route_batch(text or "" for text in batch[self.column].to_pylist())
        rows = [(d.route, d.reason, d.complexity.total, d.flags) for d in decisions]
        for position, field in enumerate(ADDED):
            batch = batch.append_column(field, pa.array([r[position] for r in rows], field.type))
        return batch


def routed(log: ray.data.Dataset, column: str, config: Config, workers: int) -> ray.data.Dataset:
    return log.map_batches(
        Worker,
        fn_constructor_args=(column, config),
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
        batch_format="pyarrow",
        batch_size=1024,
    )


@contextmanager
def local_ray(workers: int) -> Iterator[None]:
    """A Ray that talks to no other machine."""
    # With the dashboard and the usage statistics both off, Ray still starts their process, which
    # asks the cloud metadata addresses where it is running. No setting prevents that.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            address="local",
            include_dashboard=False,
            num_cpus=workers + 1,  # one more, to read and write
            resources={"TPU": 0},  # on finding a TPU, Ray would ask those addresses too
        )
    try:
        yield
    finally:
        ray.shutdown()


def check(log: Path, column: str, out: Path) -> None:
    """Find the likely mistakes before Ray starts, since it buries them in a traceback."""
    if not log.exists():
        raise SystemExit(f"{log} is missing.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SystemExit(f"{out} is in use. Name a new folder, so that two runs don't mix.")
    try:
        schema = pyarrow.dataset.dataset(log, format="parquet").schema
    except (pa.ArrowInvalid, OSError) as error:
        raise SystemExit(f"{log} is not a Parquet file or a folder of them. {error}") from None
    texts = [field.name for field in schema if holds_text(field.type)]
    if column not in texts:
        raise SystemExit(f"{log} has no text column {column!r}. Give --column one of {texts}.")
    if taken := sorted(set(ADDED.names) & set(schema.names)):
        raise SystemExit(f"{log} already has the columns {taken}. Drop or rename them first.")


def holds_text(kind: pa.DataType) -> bool:
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    return values in (pa.string(), pa.large_string(), pa.string_view())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="a Parquet file, or a folder of them")
    parser.add_argument("out", type=Path, help="a new folder for the log with its decisions")
    parser.add_argument("--column", default="text", help="the one that holds the message")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--config", type=Path, help="a TOML file of settings")
    options = parser.parse_args(arguments)
    if options.workers < 1:
        parser.error("--workers should be at least 1")
    check(options.log, options.column, options.out)
    try:
        config = Config.load(options.config)
    except LagRouterError as error:
        raise SystemExit(str(error)) from None

    with local_ray(options.workers):
        log = ray.data.read_parquet(str(options.log.resolve()), file_extensions=None)
        decided = routed(log, options.column, config, options.workers)
        decided.write_parquet(str(options.out.resolve()))


if __name__ == "__main__":
    main()
