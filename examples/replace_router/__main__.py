"""Replace an LLM router that has five destinations: shadow, eval, fit, then switch.

It needs no LLM. traffic.jsonl holds model-written messages to a coffee shop's assistant, each with
the destination that stands in for its LLM router's reply.
"""

import json
import tempfile
from pathlib import Path

from lag_router import Config, Route, Router, Source
from lag_router.tuning import evaluate, fit
from langchain_lag_router import LagRouter

HANDOFF = Route(
    "handoff",
    "Wants to speak to a person",
    ["get me a human", "I want to talk to an agent", "call me back", "real person please"],
)
CANCEL = Route(
    "cancel",
    "Wants to end their subscription",
    ["cancel my plan", "I want to close my account", "stop billing me", "I'd like to leave"],
)
BILLING = Source("billing", "Prices, payments, invoices and refunds", ["What does a plan cost?"])
MANUAL = Source("manual", "Using and cleaning the coffee machine", ["How do I make a latte?"])

TRAFFIC = Path(__file__).with_name("traffic.jsonl").read_text("utf-8").splitlines()
REPLIES = {row["text"]: row["said"] for row in map(json.loads, TRAFFIC)}
NEW_MESSAGES = [
    "Could I speak with a member of staff?",
    "Please end my subscription today",
    "Is the steam wand covered by the warranty?",
    "How do I empty the drip tray?",
    "thank you!",
]


def llm_router(message: str, history: object) -> str:
    """The call to be rid of. It names a route, or the source to search."""
    return REPLIES[message]


def router(config: Config, **parts: object) -> Router:
    """With your application's `embedder=` too, it does better."""
    return Router(config, routes=[HANDOFF, CANCEL], sources=[BILLING, MANUAL], **parts)


def shadow(messages: list[str], file: Path) -> None:
    """The LLM still decides, and both choices go to the file."""
    config = Config(rollout={"state": "shadow", "file": file})
    router(config, old_router=llm_router).route_batch(messages)


def agreement(file: Path, config: Config) -> str:
    report = evaluate(file, router(config))
    return f"{report.accuracy:.0%} of routes and {report.source_agreement:.0%} of sources agree"


def application(config: Config) -> LagRouter:
    """Each branch here only says its name. Yours would be the chains that you have."""
    return LagRouter(
        router=router(config),
        direct=lambda _: "chat",
        retrieve={BILLING: lambda _: "search billing", MANUAL: lambda _: "search the manual"},
        routes={HANDOFF: lambda _: "hand over", CANCEL: lambda _: "start cancelling"},
    )


def main() -> None:
    messages = list(REPLIES)
    with tempfile.TemporaryDirectory() as folder:
        first, second, fitted = (Path(folder, name) for name in ("1.jsonl", "2.jsonl", "fitted"))
        shadow(messages[:60], first)
        shadow(messages[60:], second)
        print(f"1. Shadow: {len(messages)} messages, in two files.")
        print(f"2. Eval: in the second, {agreement(second, Config())}.")

        fit(first, fitted, router=router(Config()))
        config = Config.load(fitted)
        print(f"3. Fit on the first: in the second, {agreement(second, config)}.")

        print("4. Switch: no LLM chooses now.")
        switched = application(config)
        for message in NEW_MESSAGES:
            print(f"   {message:45}{switched.invoke(message)}")


if __name__ == "__main__":
    main()
