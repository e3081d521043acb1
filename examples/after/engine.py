"""A RouterQueryEngine over a summary of all that is found, and a plain search."""

from llama_index.core.query_engine import RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.tools import QueryEngineTool

from llama_index_lag_router import LagSelector


def build(llm, retriever):
    def tool(name, mode, description):
        engine = RetrieverQueryEngine.from_args(retriever, llm=llm, response_mode=mode)
        return QueryEngineTool.from_defaults(engine, name, description)

    tools = [
        tool("search", "compact", "For a question about one fact."),
        tool("research", "tree_summarize", "For a question that combines several facts."),
    ]
    selector = LagSelector(decompose="research")
    return RouterQueryEngine(selector=selector, query_engine_tools=tools, llm=llm)
