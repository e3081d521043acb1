"""A RouterQueryEngine over a summary of all that is found, and a plain search."""

from llama_index.core.query_engine import RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool


def build(llm, retriever):
    def tool(name, mode, description):
        engine = RetrieverQueryEngine.from_args(retriever, llm=llm, response_mode=mode)
        return QueryEngineTool.from_defaults(engine, name, description)

    tools = [
        tool("search", "compact", "For a question about one fact."),
        tool("research", "tree_summarize", "For a question that combines several facts."),
    ]
    selector = LLMSingleSelector.from_defaults(llm=llm)
    return RouterQueryEngine(selector=selector, query_engine_tools=tools, llm=llm)
