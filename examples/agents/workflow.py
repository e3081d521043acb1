"""A Workflow with a step for each route. Run it: python -m examples.agents.workflow"""

import asyncio

from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    StartEvent,
    StopEvent,
    Workflow,
    step,
)

from examples.search import LlamaIndexManual
from llama_index_lag_router.workflows import LagEventRouter, RouteEvent

MESSAGES = ["thanks so much!", "When is descaling due for the machine?", "Can you fix it?"]
REPLY = "the low brew pressure"  # what the person says when they are asked back


class Chat(RouteEvent): ...


class Search(RouteEvent): ...


class Ask(RouteEvent): ...


events = LagEventRouter(direct=Chat, retrieve=Search, clarify=Ask)


class Assistant(Workflow):
    @step
    async def route(self, ev: StartEvent) -> Chat | Search | Ask:
        return await events.route(ev.message, ev.get("history"))

    @step
    async def ask(self, ctx: Context, ev: Ask) -> Chat | Search:
        return await events.ask_back(ctx, ev)

    @step
    async def chat(self, ev: Chat) -> StopEvent:
        return StopEvent("no search is needed")  # with an LLM: await llm.achat(ev.messages)

    @step
    async def search(self, ev: Search) -> StopEvent:
        found = await LlamaIndexManual().aretrieve(ev.query)
        return StopEvent(f"found: {found[0].text[:70]}")


async def main() -> None:
    for message in MESSAGES:
        print(f"> {message}")
        handler = Assistant(timeout=None).run(message=message)  # a person may take their time
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                print(f"  {event.prefix}\n> {REPLY}")
                handler.ctx.send_event(HumanResponseEvent(response=REPLY))
        print(f"  {await handler}")


if __name__ == "__main__":
    asyncio.run(main())
