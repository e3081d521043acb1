"""lag-router for LangChain."""

from lag_router._errors import needs_extra

with needs_extra("langchain", "langchain_core"):
    from langchain_lag_router._router import LagRouter

__all__ = ["LagRouter"]
