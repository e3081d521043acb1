"""Accuracy and time on one thread, beside other routers, in one run. It redraws the plot."""

import random
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from matplotlib import pyplot
from openai import APIConnectionError

from benchmarks import peers
from benchmarks.accuracy import macro_f1, stated_f1
from benchmarks.figures import Row, read_rows
from benchmarks.llm import CountedLLM, llm_options
from lag_router import Config, Router
from training.data import own_messages

PLOT = Path(__file__).parents[1] / "docs" / "images" / "accuracy-and-time.png"
ROUNDS, TURN = 2, 40  # the routers take turns, so a slow spell of the machine hits them alike


def main() -> None:
    given = llm_options(__doc__, questions=60)
    rows = [r for r in read_rows(given.data / "test" / "workplace.jsonl") if not r.get("history")]
    training, validation = (
        [row for row in part if row.route and row.language == "en" and not row.history]
        for part in own_messages()
    )
    ours, fast = Router().load(), Router(Config.preset("fast")).load()
    many, few = (random.Random(0).sample(training, count) for count in (5000, 200))
    routers = {
        "lag-router": lambda message: ours.route(message).route,
        "lag-router, fast": lambda message: fast.route(message).route,
        "semantic-router": peers.semantic_router(many, validation[::10]),
        "semantic-router, 200 utterances": peers.semantic_router(few, validation[::10]),
        "LiteLLM keywords": peers.litellm_keywords(training),
    }
    torch.set_num_threads(1)
    results = race(routers | {"MiniLM INT8, embedding only": peers.minilm_embedder()}, rows, ROUNDS)

    try:
        llm = CountedLLM(given.llm, max_tokens=4, cached=False)
    except APIConnectionError:
        print(f"No LLM answers at {given.llm}, so the LLM router is left out.")
    else:
        sample = random.Random(0).sample(rows, given.questions)
        routers["LLM router"] = peers.llm_router(llm, training)
        results |= race({"LLM router": routers["LLM router"]}, sample, rounds=1)
        same = [row | {"chosen": ours.route(row["text"]).route} for row in sample]
        print(f"lag-router on the LLM's sample: {stated_f1(same)}")

    for name, (routed, times) in results.items():
        median, p95 = np.percentile(times, [50, 95])
        print(
            f"{name:<34}{median:9.3f} ms, p95 {p95:9.3f}",
            stated_f1(routed) if name in routers else "",
        )
    plot({name: (np.median(results[name][1]), macro_f1(results[name][0])) for name in routers})


def race(
    runners: dict[str, Callable[[str], object]], rows: list[Row], rounds: int
) -> dict[str, tuple[list[Row], list[float]]]:
    """Return each runner's choices, and its times in ms."""
    results = {name: ([], []) for name in runners}
    for start in [*range(0, len(rows), TURN)] * rounds:
        for name, run in runners.items():
            routed, times = results[name]
            for row in rows[start : start + TURN]:
                started = perf_counter()
                chosen = run(row["text"])
                times.append((perf_counter() - started) * 1000)
                routed.append(row | {"chosen": chosen})
    return {name: (routed[: len(rows)], times) for name, (routed, times) in results.items()}


def plot(points: dict[str, tuple[float, float]]) -> None:
    figure, axes = pyplot.subplots(figsize=(7, 3.8), layout="constrained")
    for name, point in points.items():
        axes.scatter(*point, s=60, color="#0b6bcb" if "lag" in name else "#777777")
        axes.annotate(name, point, xytext=(0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Median ms a decision", ylabel="Macro-F1", ylim=(0, 1.05))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=130)


if __name__ == "__main__":
    main()
