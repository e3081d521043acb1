"""Messages a second per core through the Ray example, from Parquet to Parquet. Linux only."""

import argparse
import logging
import os
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.figures import read_rows
from examples.route_log import local_ray, ray, routed
from lag_router import Config, Router

ROWS_PER_FILE = 2500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=60_000)
    size = parser.parse_args().size
    # A batch may use several threads, so count every core that the processes may run on.
    cores = len(os.sched_getaffinity(0))
    files = sorted((Path(__file__).parents[1] / "training" / "messages").glob("*.jsonl"))
    # A batch scores a repeated message once, which would flatter the figure.
    distinct = dict.fromkeys(row["text"] for file in files for row in read_rows(file))
    messages = list(islice(cycle(distinct), size))
    parts = [messages[start : start + ROWS_PER_FILE] for start in range(0, size, ROWS_PER_FILE)]

    def report(name: str, started: float) -> None:
        seconds = perf_counter() - started
        print(f"  {name:<34}{seconds:.1f} s, {size / seconds / cores:,.0f} a second per core")

    print(f"{size:,} messages, of {sum(map(len, messages)) / size:.0f} characters; {cores} cores")
    router, started = Router().load(), perf_counter()
    expected = [decision.route for part in parts for decision in router.route_batch(part)]
    report("route_batch, in one process", started)

    with TemporaryDirectory() as log, TemporaryDirectory() as out, local_ray(cores):
        logging.getLogger("ray.data").setLevel(logging.WARNING)
        for number, part in enumerate(parts):
            pq.write_table(pa.table({"text": part}), f"{log}/{number}.parquet")
        started = perf_counter()
        routed(ray.data.read_parquet(log), "text", Config(), cores).write_parquet(out)
        report("Ray Data, with starting workers", started)
        found = pq.read_table(out).to_pydict()
    pairs = zip(found["text"], found["lag_route"], strict=True)
    print(f"  same routes: {sorted(pairs) == sorted(zip(messages, expected, strict=True))}")


if __name__ == "__main__":
    main()
