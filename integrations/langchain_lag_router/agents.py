"""Middleware for create_agent, and a classifier for LangChain's ModelRouterMiddleware."""

from lag_router._errors import needs

with needs('Install it: pip install "langchain>=1.7"', "langchain", "langchain_core", "langgraph"):
    from langchain_lag_router._decision_model import LagDecisionModel
    from langchain_lag_router._middleware import LagMiddleware

__all__ = ["LagDecisionModel", "LagMiddleware"]
