"""An agent and a graph, as a team would write them."""

from itertools import count

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph

from for_langchain import Chat, Store
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import clarify_node, decompose_node, route_edge


def tools(search=None):
    @tool
    def search_docs(query: str) -> str:
        """Search the documents."""
        return "\n\n".join(passage.text for passage in search(query))

    @tool
    def create_task(query: str) -> str:
        """Create a task."""
        return "Created."

    return [search_docs, create_task]


def agent(model, search=None, checkpointer=None, **options):
    middleware = [LagMiddleware(**options)]
    return create_agent(model, tools(search), middleware=middleware, checkpointer=checkpointer)


def insisting(name="search_docs", at_once=1, waves=99):
    """A model that calls a tool, whether or not it is offered."""
    ids, replies = count(), count()

    def script(_):
        if next(replies) >= waves:
            return "Done."
        numbers = [str(next(ids)) for _ in range(at_once)]
        return AIMessage(
            "", tool_calls=[{"name": name, "args": {"query": n}, "id": n} for n in numbers]
        )

    return Chat(script=script)


def assistant(llm, checkpointer=None, pauses=False, store=None):
    graph = StateGraph(MessagesState)
    graph.add_node("answer", decompose_node(llm=llm, retriever=store or Store(), force=None))
    graph.add_node("ask", clarify_node(llm=llm, interrupt=pauses))
    graph.add_conditional_edges(START, route_edge(retrieve="answer", clarify="ask"))
    graph.add_edge("ask", "answer" if pauses else END)
    return graph.compile(checkpointer)
