"""A LagAgent whose model would search for ever. Run it: python -m examples.agents.lag_agent"""

import asyncio

from llama_index.core.tools import RetrieverTool

from examples.agents.stand_in import StandIn
from examples.search import LlamaIndexManual
from llama_index_lag_router.agents import LagAgent

MESSAGES = ["thanks so much!", "How long does the supplier of the pump guarantee its parts?"]


async def main() -> None:
    agent = LagAgent(
        llm={"cheap": StandIn(name="small model"), "capable": StandIn(name="large model")},
        tools=[RetrieverTool.from_defaults(LlamaIndexManual(), name="manual")],
        streaming=False,
    )
    for message in MESSAGES:
        output = await agent.run(message)
        causes = ", ".join(each["cause"] for each in output.lag_withheld)
        print(f"> {message}\n  route: {output.lag_decision['route']}")
        print(f"  {len(output.tool_calls)} searches, and then the tool was withheld: {causes}")
        print(f"  {output}")


if __name__ == "__main__":
    asyncio.run(main())
