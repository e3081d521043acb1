"""lag-router for LangChain. LangGraph has `.graph`, and create_agent has `.agents`."""

from lag_router._kit import needs_extra

with needs_extra("langchain", "langchain_core"):
    from langchain_lag_router._chain import LagChain
    from langchain_lag_router._retriever import LagRetriever
    from langchain_lag_router._router import LagDecider, LagRouter

__all__ = ["LagChain", "LagDecider", "LagRetriever", "LagRouter"]
