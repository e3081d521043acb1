"""One tool call that follows two facts. Run it: python -m examples.agents.search_tool"""

import asyncio

import langchain_lag_router
import llama_index_lag_router
from examples.search import LangChainManual, LlamaIndexManual

QUERY = "How long does the supplier of the pump guarantee its parts?"
NAME, DESCRIPTION = "search_manual", "Search the coffee machine's manual."


async def main() -> None:
    # Each tool goes in an agent's list of tools. Here, we make the agent's call ourselves.
    retriever = langchain_lag_router.LagRetriever(retriever=LangChainManual())
    call = {"type": "tool_call", "id": "1", "name": NAME, "args": {"query": QUERY}}
    message = await retriever.as_search_tool(NAME, DESCRIPTION).ainvoke(call)
    print(f"> {QUERY}\n\n{message.text}\n\nLangChain's artifact: {len(message.artifact)} Documents")

    retriever = llama_index_lag_router.LagRetriever(LlamaIndexManual())
    output = await retriever.as_search_tool(NAME, DESCRIPTION).acall(query=QUERY)
    print(f"LlamaIndex's raw output: {len(output.raw_output)} nodes")


if __name__ == "__main__":
    asyncio.run(main())
