"""Time and memory on one thread, beside embedding with all-MiniLM-L6-v2 as INT8 ONNX."""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from time import perf_counter

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.figures import options, read_rows
from lag_router import Router, heuristic_ambiguity, heuristic_depth

PEER = "Xenova/all-MiniLM-L6-v2"
# Each prints its peak memory. getrusage would include that of the process which started it.
_PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
_OUR_START = "from lag_router import Router; Router().route('How do I descale it at home?')"
_PEER_START = """
import sys, onnxruntime, tokenizers
settings = onnxruntime.SessionOptions(); settings.intra_op_num_threads = 1
onnxruntime.InferenceSession(sys.argv[1], settings); tokenizers.Tokenizer.from_file(sys.argv[2])
"""


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    rows = read_rows(options(__doc__).parse_args().data / "test" / "workplace.jsonl")
    messages = [row["text"] for row in rows if not row.get("history")]
    files = [
        hf_hub_download(PEER, name) for name in ("onnx/model_quantized.onnx", "tokenizer.json")
    ]
    router = Router().load()

    print(f"{len(messages)} messages, 3 rounds; ms as median / p95")
    for name, call in {
        "lag-router": router.route,
        "MiniLM, embedding only": peer_embedder(*files),
        "both heuristics": lambda text: (heuristic_depth(text), heuristic_ambiguity(text)),
    }.items():
        median, p95 = np.percentile([timed(call, text) for text in messages * 3], [50, 95])
        print(f"  {name:<26}{median:.2f} / {p95:.2f}")
    print(f"  {'route_batch, mean':<26}{timed(router.route_batch, messages) / len(messages):.2f}")

    print("From starting Python to ready, median of 5; peak resident memory")
    for name, code in {"lag-router": _OUR_START, "MiniLM": _PEER_START}.items():
        seconds, megabytes = np.median([cold_start(code, files) for _ in range(5)], axis=0)
        print(f"  {name:<26}{seconds:.2f} s, {megabytes:.0f} MB")

    print("A growing message: median ms, and the peak that Python allocates")
    for size in (1_000, 100_000, 10_000_000):
        text = ("worker 7 timed out\n" * size)[:size] + "\nWhat does the guide say about this?\n"
        median = np.median([timed(router.route, text) for _ in range(20)])
        tracemalloc.start()
        router.route(text)
        print(f"  {size:<26,}{median:.2f} ms, {tracemalloc.get_traced_memory()[1] // 1000} KB")
        tracemalloc.stop()


def timed(call: Callable[..., object], argument: object) -> float:
    started = perf_counter()
    call(argument)
    return (perf_counter() - started) * 1000


def cold_start(code: str, arguments: list[str]) -> tuple[float, float]:
    started = perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", f"{code}\n{_PEAK}", *arguments])
    return perf_counter() - started, int(kilobytes) * 1024 / 1e6


def peer_embedder(model: str, tokenizer_file: str) -> Callable[[str], object]:
    import onnxruntime
    from tokenizers import Tokenizer

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings)
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()  # the file pads to 128, which would be unfair to it

    def embed(text: str) -> object:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, feed)[0].mean(axis=1)

    return embed


if __name__ == "__main__":
    main()
