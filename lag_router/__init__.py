"""Decide what a message needs: a direct answer, a look-up, several, or a question back."""

from lag_router._config import Config
from lag_router._config.steering import TierSettings
from lag_router._english.cues import heuristic_ambiguity, heuristic_depth
from lag_router._errors import (
    ConfigError,
    InputError,
    LagRouterError,
    MissingExtraError,
    ModelError,
)
from lag_router._own_routes.route import Route
from lag_router._reasoning.answer import Answer, Clarification, Event, Passage, Step
from lag_router._reasoning.pipeline import Pipeline
from lag_router._routing.router import Router
from lag_router._scoring.embeddings import EmbeddingVariance, HttpEmbedder, SentenceEmbedder
from lag_router._scoring.llm import LLMDepth
from lag_router._scoring.scorer import Scorer, Trace
from lag_router._sources.source import Source
from lag_router._types import ROUTES, Complexity, Decision

__all__ = [
    "ROUTES",
    "Answer",
    "Clarification",
    "Complexity",
    "Config",
    "ConfigError",
    "Decision",
    "EmbeddingVariance",
    "Event",
    "HttpEmbedder",
    "InputError",
    "LLMDepth",
    "LagRouterError",
    "MissingExtraError",
    "ModelError",
    "Passage",
    "Pipeline",
    "Route",
    "Router",
    "Scorer",
    "SentenceEmbedder",
    "Source",
    "Step",
    "TierSettings",
    "Trace",
    "heuristic_ambiguity",
    "heuristic_depth",
]
