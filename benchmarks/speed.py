"""Time by length, batches, start-up and memory, beside all-MiniLM-L6-v2 as INT8 ONNX."""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from operator import call
from time import perf_counter

import numpy as np

from benchmarks.figures import options, read_rows, timed
from benchmarks.peers import minilm_embedder, minilm_files
from lag_router import Config, Router

# Each prints its peak memory. getrusage would include that of the process which started it.
_PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
_OUR_START = "import sys, lag_router; lag_router.Router().route_batch(sys.argv[1:])"
_PEER_START = """
import sys, onnxruntime, tokenizers
settings = onnxruntime.SessionOptions(); settings.intra_op_num_threads = 1
onnxruntime.InferenceSession(sys.argv[1], settings); tokenizers.Tokenizer.from_file(sys.argv[2])
"""


def main() -> None:
    folder = options(__doc__).parse_args().data / "test"
    rows, turns, foreign = (
        read_rows(folder / f"{name}.jsonl") for name in ("workplace", "turns", "languages")
    )
    messages = [row["text"] for row in rows if not row.get("history")]
    router, fast, peer = Router().load(), Router(Config.preset("fast")).load(), minilm_embedder()

    print("Median ms on one thread: lag-router, the fast preset, MiniLM")
    words = " ".join(messages).split()
    for length in (10, 25, 75):
        texts = [" ".join(words[start : start + length]) for start in range(0, 6000, 30)]
        medians = (
            np.median([timed(run, text) for text in texts])
            for run in (router.route, fast.route, peer)
        )
        print(f"  {length} words: " + ", ".join(f"{median:.2f}" for median in medians))

    print("Median ms by kind of message, the kinds taking turns")
    long_history = turns[0]["history"] * 500
    long_replies = [row for row in read_rows(folder / "mtrag.jsonl") if row.get("history")]
    kinds = {
        "a first message": [partial(router.route, text) for text in messages],
        "the same, by MiniLM": [partial(peer, text) for text in messages],
        "another language": [partial(router.route, row["text"]) for row in foreign],
        "a later turn": [partial(router.route, row["text"], row["history"]) for row in turns],
        "after long replies": [
            partial(router.route, r["text"], r["history"]) for r in long_replies
        ],
        "after 1,000 turns": [partial(router.route, row["text"], long_history) for row in turns],
    }
    for name, median in medians_in_turn(kinds).items():
        print(f"  {name:<26}{median:.2f}")

    def loop(texts: list[str]) -> list[object]:
        return [router.route(text) for text in texts]

    rounds = [[timed(run, messages) for run in (loop, router.route_batch)] for _ in range(9)]
    looped, batched = len(messages) * 1000 / np.median(rounds, axis=0)
    print(f"Messages a second: a loop {looped:.0f}, route_batch {batched:.0f}")

    print("From starting Python to ready, median of 5; peak resident memory")
    in_each = [messages[0], *{row["lang"]: row["text"] for row in foreign}.values()]
    starts = {"lag-router": (_OUR_START, in_each), "MiniLM": (_PEER_START, minilm_files())}
    for name, start in starts.items():
        seconds, megabytes = np.median([cold_start(*start) for _ in range(5)], axis=0)
        print(f"  {name:<26}{seconds:.2f} s, {megabytes:.0f} MB")

    print("A growing message: median ms, and the peak that Python allocates")
    for size in (1_000, 100_000, 10_000_000):
        text = ("worker 7 timed out\n" * size)[:size] + "\nWhat does the guide say about this?\n"
        median = np.median([timed(router.route, text) for _ in range(20)])
        tracemalloc.start()
        router.route(text)
        print(f"  {size:<26,}{median:.2f} ms, {tracemalloc.get_traced_memory()[1] // 1000} KB")
        tracemalloc.stop()


def medians_in_turn(kinds: dict[str, list[Callable[[], object]]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in kinds}
    for start in range(0, 960, 40):
        for name, calls in kinds.items():
            times[name] += [timed(call, calls[at % len(calls)]) for at in range(start, start + 40)]
    return {name: float(np.median(each)) for name, each in times.items()}


def cold_start(code: str, arguments: list[str]) -> tuple[float, float]:
    started = perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", f"{code}\n{_PEAK}", *arguments])
    return perf_counter() - started, int(kilobytes) * 1024 / 1e6


if __name__ == "__main__":
    main()
