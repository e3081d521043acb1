"""The time and peak memory of `route --file` as the file grows, and of `fit` on 100 labels."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

from benchmarks.figures import options, read_rows

# getrusage would include the memory of the process that started it.
_COMMAND = """
import atexit
from lag_router._cli import main
atexit.register(lambda: print(next(l for l in open("/proc/self/status") if "VmHWM" in l), end=""))
main()
"""


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--preset", default="fast", help="for routing; `fit` uses the default")
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    rows = read_rows(given.data / "test" / "mintaka.jsonl")

    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.jsonl"), Path(folder, "out")
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows[:: len(rows) // 100]))
        print(f"fit, 100 labels        {measured('default', 'fit', file, '-o', out)}")
        for count in (given.rows // 100, given.rows // 10, given.rows):
            with file.open("w") as lines:
                for number, row in enumerate(islice(cycle(rows), count)):  # no two alike
                    print(json.dumps({"text": f"{row['text']} (ticket {number})"}), file=lines)
            figures = measured(given.preset, "route", "--file", file, "-o", f"{out}.csv")
            print(f"route, {count:<9,} rows  {figures}")


def measured(preset: str, *arguments: object) -> str:
    started = perf_counter()
    printed = subprocess.run(
        [sys.executable, "-c", _COMMAND, *map(str, arguments)],
        env={**os.environ, "LAG_ROUTER_MODEL__PRESET": preset},
        capture_output=True,
        check=True,
    ).stdout
    return f"{perf_counter() - started:.1f} s, {int(printed.split()[-2]) * 1024 / 1e6:.0f} MB"


if __name__ == "__main__":
    main()
