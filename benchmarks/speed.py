"""Time by length, batches, start-up and memory, beside all-MiniLM-L6-v2 as INT8 ONNX."""

import subprocess
import sys
import tracemalloc
from time import perf_counter

import numpy as np

from benchmarks.figures import options, read_rows, timed
from benchmarks.peers import minilm_embedder, minilm_files
from lag_router import Config, Router

# Each prints its peak memory. getrusage would include that of the process which started it.
_PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
_OUR_START = "from lag_router import Router; Router().route('How do I descale it at home?')"
_PEER_START = """
import sys, onnxruntime, tokenizers
settings = onnxruntime.SessionOptions(); settings.intra_op_num_threads = 1
onnxruntime.InferenceSession(sys.argv[1], settings); tokenizers.Tokenizer.from_file(sys.argv[2])
"""


def main() -> None:
    rows = read_rows(options(__doc__).parse_args().data / "test" / "workplace.jsonl")
    messages = [row["text"] for row in rows if not row.get("history")]
    router, fast, peer = Router().load(), Router(Config.preset("fast")).load(), minilm_embedder()

    print("Median ms on one thread: lag-router, the fast preset, MiniLM")
    words = " ".join(messages).split()
    for length in (10, 25, 75):
        texts = [" ".join(words[start : start + length]) for start in range(0, 6000, 30)]
        medians = (
            np.median([timed(call, text) for text in texts])
            for call in (router.route, fast.route, peer)
        )
        print(f"  {length} words: " + ", ".join(f"{median:.2f}" for median in medians))

    def loop(texts: list[str]) -> list[object]:
        return [router.route(text) for text in texts]

    rounds = [[timed(call, messages) for call in (loop, router.route_batch)] for _ in range(9)]
    looped, batched = len(messages) * 1000 / np.median(rounds, axis=0)
    print(f"Messages a second: a loop {looped:.0f}, route_batch {batched:.0f}")

    print("From starting Python to ready, median of 5; peak resident memory")
    for name, code in {"lag-router": _OUR_START, "MiniLM": _PEER_START}.items():
        seconds, megabytes = np.median([cold_start(code, minilm_files()) for _ in range(5)], axis=0)
        print(f"  {name:<26}{seconds:.2f} s, {megabytes:.0f} MB")

    print("A growing message: median ms, and the peak that Python allocates")
    for size in (1_000, 100_000, 10_000_000):
        text = ("worker 7 timed out\n" * size)[:size] + "\nWhat does the guide say about this?\n"
        median = np.median([timed(router.route, text) for _ in range(20)])
        tracemalloc.start()
        router.route(text)
        print(f"  {size:<26,}{median:.2f} ms, {tracemalloc.get_traced_memory()[1] // 1000} KB")
        tracemalloc.stop()


def cold_start(code: str, arguments: list[str]) -> tuple[float, float]:
    started = perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", f"{code}\n{_PEAK}", *arguments])
    return perf_counter() - started, int(kilobytes) * 1024 / 1e6


if __name__ == "__main__":
    main()
