"""LagDecisionModel: answers ModelRouterMiddleware's question with no LLM call."""

from typing import Any

from langchain_core.decisions import BaseDecisionModel, Choice, ChoiceAnswer, ClassifierResponse
from langchain_core.runnables import ensure_config

from lag_router import ROUTES
from lag_router._kit import InputError
from langchain_lag_router._base import STRICT, HasRouter
from langchain_lag_router._settings import annotate, arguments, router_in


class LagDecisionModel(HasRouter, BaseDecisionModel):
    """Name each route's choice: `LagDecisionModel(retrieve="fast", decompose="powerful")`.

    A route with no name takes the choice named after it, or else that of `retrieve`. It reads
    neither criteria nor instructions, and its one choice always has probability 1.
    """

    model_config = STRICT

    model: str = "lag-router"
    direct: str | None = None
    retrieve: str = "retrieve"
    decompose: str | None = None
    clarify: str | None = None

    @property
    def _provider(self) -> str:
        return "lag-router"

    def _classify(self, state: Any, questions: dict[str, Any]) -> ClassifierResponse:
        config = ensure_config()
        annotate(decision := router_in(config, self.router).route(*arguments(state, config)))
        answers: Any = {name: self._answer(decision.route, q) for name, q in questions.items()}
        return ClassifierResponse(model=self.model, answers=answers)

    def _answer(self, route: str, question: Any) -> ChoiceAnswer:
        if not isinstance(question, Choice):
            raise InputError(
                "LagDecisionModel answers only a Choice, as ModelRouterMiddleware asks."
            )
        labels = list(question.criteria)
        for each in ROUTES:
            if (label := getattr(self, each)) and label not in labels:
                raise InputError(f"{each}={label!r} is none of the choices. Name one of {labels}.")
        named = getattr(self, route) if route in ROUTES else None
        choice = named or (route if route in labels else self.retrieve)
        chances = {label: float(label == choice) for label in labels}
        return ChoiceAnswer(type="choice", choice=choice, probabilities=chances, confidence=1.0)
