"""lag-router for LlamaIndex."""

from lag_router._kit import needs_extra

with needs_extra("llama-index", "llama_index"):
    from llama_index_lag_router._chat import LagChatEngine
    from llama_index_lag_router._engine import LagQueryEngine, route_tools
    from llama_index_lag_router._inputs import LagQuery
    from llama_index_lag_router._retriever import LagRetriever
    from llama_index_lag_router._selector import LagSelector

__all__ = [
    "LagChatEngine",
    "LagQuery",
    "LagQueryEngine",
    "LagRetriever",
    "LagSelector",
    "route_tools",
]
