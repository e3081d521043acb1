"""The entry points that need only langchain-core."""

from entry_points import both, of_fields, unreported
from for_langchain import Chat, Store
from lag_router import ROUTES
from langchain_lag_router import LagChain, LagDecider, LagRetriever, LagRouter


def chat_model(models):
    return models.server.langchain() if models.server else Chat(script=models.script)


def parts(models, search, router):
    return {"llm": chat_model(models), "retriever": Store(search=search), "router": router}


def chain(*given):
    return both(LagChain(**parts(*given)), "invoke", of_fields)


def branches(models, search, router):
    shared = parts(models, search, router)
    chains = {route: LagChain(**shared, force=route) for route in ROUTES}
    return both(LagRouter(**chains, router=router), "invoke", of_fields)


def decider(models, search, router):
    return both(LagDecider(router=router), "invoke", lambda decision: (decision.route, None))


def langchain_retriever(*given):
    return both(LagRetriever(**parts(*given)), "invoke", unreported)


def search_with(tool):
    """Its sync and async call, from a query to the text and the documents."""

    def as_call(query):
        return {"type": "tool_call", "id": "1", "name": tool.name, "args": {"query": query}}

    return both(tool, "invoke", lambda message: (message.text, message.artifact), as_call)


def langchain_search_tool(*given):
    return both(LagRetriever(**parts(*given)).as_search_tool("docs", "Docs."), "invoke", unreported)


ANSWERING = [chain, branches]
DECIDING = [decider]
SEARCHING = [langchain_retriever, langchain_search_tool]
