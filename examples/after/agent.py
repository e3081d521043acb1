"""An agent with a search tool."""

from langchain.agents import create_agent
from langchain_core.tools import create_retriever_tool

from langchain_lag_router.agents import LagMiddleware


def build(llm, retriever):
    search = create_retriever_tool(retriever, "search_manual", "Search the machine's manual.")
    return create_agent(llm, [search], middleware=[LagMiddleware()])
