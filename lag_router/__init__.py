"""Decide what a message needs: a direct answer, a look-up, several, or a question back."""

from lag_router._config import Config
from lag_router._english.cues import heuristic_ambiguity, heuristic_depth
from lag_router._errors import LagRouterError
from lag_router._reasoning.answer import Answer, Passage
from lag_router._reasoning.pipeline import Pipeline
from lag_router._routing.router import Router
from lag_router._scoring.embeddings import EmbeddingVariance, SentenceEmbedder
from lag_router._scoring.llm import LLMDepth
from lag_router._scoring.remote import HttpEmbedder
from lag_router._sources.source import Source
from lag_router._types import ROUTES, Complexity, Decision

__all__ = [
    "ROUTES",
    "Answer",
    "Complexity",
    "Config",
    "Decision",
    "EmbeddingVariance",
    "HttpEmbedder",
    "LLMDepth",
    "LagRouterError",
    "Passage",
    "Pipeline",
    "Router",
    "SentenceEmbedder",
    "Source",
    "heuristic_ambiguity",
    "heuristic_depth",
]
