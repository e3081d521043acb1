"""A code assistant that pays for the capable model only when a question needs it."""

from pathlib import Path

from langchain.agents import create_agent

from lag_router import Config, Router
from langchain_lag_router.agents import LagMiddleware


def build(cheap, capable, tools):
    router = Router(Config.load(Path(__file__).with_suffix(".toml")))
    models = {"cheap": cheap, "capable": capable}
    return create_agent(capable, tools, middleware=[LagMiddleware(models=models, router=router)])


def ask(agent, question, *, repositories=1, repository=None, trace=False):
    hints = {"sources": repositories, "filtered": repository is not None, "trace": trace}
    state = agent.invoke({"messages": question}, {"configurable": {"lag_hints": hints}})
    return state["messages"][-1].text
