"""What the wrappers add to a decision, and whether concurrent work really overlaps."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from langchain_core.runnables import RunnableLambda
from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SingleSelection

from benchmarks.speed import timed
from lag_router import Passage, Pipeline, Router
from langchain_lag_router import LagRouter
from langchain_lag_router.graph import route_edge
from llama_index_lag_router import LagSelector

MESSAGE = "How often should the brew boiler be descaled?"


class EmptySelector(BaseSelector):
    def _select(self, choices: Any, query: Any) -> MultiSelection:
        return MultiSelection(selections=[SingleSelection(index=0, reason="")])

    async def _aselect(self, choices: Any, query: Any) -> MultiSelection:
        return self._select(choices, query)

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: Any) -> None:
        pass


def main() -> None:
    router, empty = Router().load(), RunnableLambda(lambda message: message)
    edge, ours, theirs = route_edge(retrieve="search"), LagSelector(), EmptySelector()
    calls: dict[str, Callable[[str], object]] = {
        "decision": router.route,
        "empty Runnable": empty.invoke,
        "LagRouter": LagRouter(retrieve=empty).invoke,
        "empty selector": lambda message: theirs.select(["a tool"], message),
        "LagSelector": lambda message: ours.select(["a tool"], message),
        "route_edge": lambda message: edge({"messages": [message]}, {}),
    }
    # Interleaved, so that a drift in the machine's speed falls on all alike.
    rounds = [[timed(call, MESSAGE) for call in calls.values()] for _ in range(1000)]
    ms = dict(zip(calls, np.median(rounds, axis=0), strict=True))
    print("Median ms of 1,000:", ", ".join(f"{name} {value:.2f}" for name, value in ms.items()))
    for wrapper, bare in (("LagRouter", "empty Runnable"), ("LagSelector", "empty selector")):
        print(f"{wrapper} adds {ms[wrapper] - ms[bare] - ms['decision']:.2f} ms")
    print(f"route_edge adds {ms['route_edge'] - ms['decision']:.2f} ms")

    waits = {"first?": 0.1, "second?": 0.2, "third?": 0.3}
    pipeline = Pipeline(
        retriever=lambda question: time.sleep(waits.get(question, 0)) or [Passage(question)],
        planner=lambda question: list(waits) if question == MESSAGE else [],
        reader=lambda question, passages: "yes",
    )
    sync = timed(lambda message: pipeline.gather(message, force="decompose"), MESSAGE)
    tasks = timed(
        lambda message: asyncio.run(pipeline.agather(message, force="decompose")), MESSAGE
    )
    print(f"Independent steps of 100, 200 and 300 ms take {sync:.0f} ms sync, {tasks:.0f} ms async")


if __name__ == "__main__":
    main()
