"""LlamaIndex's entry points."""

from llama_index.core.agent.workflow import AgentWorkflow
from llama_index.core.query_engine import RouterQueryEngine

from entry_points import both, of_fields, only_async, unreported
from for_llama_index import Index, Model, ToolModel
from lag_router import ROUTES
from llama_index_lag_router import (
    LagChatEngine,
    LagQueryEngine,
    LagRetriever,
    LagSelector,
    route_tools,
)
from llama_index_lag_router.agents import LagAgent
from llama_index_lag_router.workflows import LagEventRouter, RouteEvent


def llm(models, kind=Model):
    return models.server.llama_index() if models.server else kind(script=models.script)


def of_response(response):
    return of_fields(response.metadata)


def engine(models, search, router):
    return both(LagQueryEngine(llm(models), Index(search), router=router), "query", of_response)


def router_engine(models, search, router):
    tools = route_tools(Index(search), llm(models), router=router)
    return both(RouterQueryEngine(LagSelector(router=router), tools, Model()), "query", of_response)


def chat_engine(models, search, router):
    return both(LagChatEngine(llm(models), Index(search), router=router), "chat", of_response)


def chat_engine_from_defaults(models, search, router):
    built = LagChatEngine.from_defaults(Index(search), llm(models), router=router)
    return both(built, "chat", of_response)


def _running(workflow):
    async def run(message):
        return (await workflow.run(user_msg=message)).lag_decision["route"], None

    return only_async(run)


def agent(models, search, router):
    return _running(LagAgent(llm=llm(models, ToolModel), router=router))


def agent_workflow(models, search, router):
    return _running(AgentWorkflow([LagAgent(llm=llm(models, ToolModel), router=router)]))


def event_router(models, search, router):
    events = {route: type(route, (RouteEvent,), {}) for route in ROUTES}

    async def run(message):
        return type(await LagEventRouter(**events, router=router).route(message)).__name__, None

    return only_async(run)


def llama_retriever(models, search, router):
    return both(LagRetriever(Index(search), llm(models), router=router), "retrieve", unreported)


def search_with(tool):
    """Its sync and async call, from a query to the text and the nodes."""
    return both(tool, "call", lambda output: (output.content, output.raw_output))


def llama_search_tool(models, search, router):
    tool = LagRetriever(Index(search), llm(models), router=router).as_search_tool("docs", "Docs.")
    return both(tool, "call", unreported)


ANSWERING = [engine, router_engine, chat_engine, chat_engine_from_defaults]
AGENTS = [agent, agent_workflow]
DECIDING = [event_router]
SEARCHING = [llama_retriever, llama_search_tool]
