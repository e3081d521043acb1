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


ANSWERING = [chain, branches]
DECIDING = [decider]
SEARCHING = [langchain_retriever]
