"""The entry points that need langchain and LangGraph."""

from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph

from entries_runnables import chat_model, parts
from entry_points import both
from lag_router import ROUTES
from langchain_lag_router.agents import LagMiddleware
from langchain_lag_router.graph import decompose_node, route_edge


def as_state(message):
    return {"messages": message}


def graph(models, search, router):
    built, shared = StateGraph(MessagesState), parts(models, search, router)
    for route in ROUTES:
        built.add_node(route, decompose_node(**shared, force=route))
    built.add_conditional_edges(START, route_edge(**{r: r for r in ROUTES}, router=router))

    def read(state):
        outcome = state["messages"][-1].response_metadata["lag"]
        return outcome["decision"]["route"], outcome["halt"]

    return both(built.compile(), "invoke", read, as_state)


def middleware(models, search, router):
    built = create_agent(chat_model(models), middleware=[LagMiddleware(router=router)])
    return both(built, "invoke", lambda state: (state["lag_decision"]["route"], None), as_state)


ANSWERING = [graph]
AGENTS = [middleware]
