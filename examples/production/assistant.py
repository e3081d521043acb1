"""A workplace assistant with two models, /quick and /think, and a budget for its prompts."""

from lag_router import Config, Router
from langchain_lag_router import LagChain

CONFIG = Config(envelope={"tokens": 3000}, modes={"think": {"envelope": {"tokens": 12000}}})


def build(cheap, capable, retriever):
    models = {"cheap": cheap, "capable": capable}
    return LagChain(llm=models, retriever=retriever, router=Router(CONFIG))


def ask(chain, messages, *, user, calendar, memories, pinned=()):
    """`calendar` and `memories` are functions of the question. Small talk calls neither."""
    hints = {
        "user": user["name"],
        "timezone": user["timezone"],
        "pinned": pinned,
        "live": calendar,
        "memory": memories,
    }
    return chain.invoke(messages, {"configurable": {"lag_hints": hints}})
