"""A turn may be decided twice, as by an edge and then a node. Nothing is asked twice for it."""

from collections.abc import Callable
from typing import Any, TypeVar

from lag_router._scoring.scorer import Measurement
from lag_router._types import Exchange

T = TypeVar("T")


class Asked:
    """What one router has asked in one turn. Keys are reprs, since a history can't be hashed."""

    def __init__(self) -> None:
        self.scores: dict[Exchange, Measurement] = {}
        self._answers: dict[str, Any] = {}
        self._seen: set[str] = set()

    def once(self, ask: Callable[[], T], *about: object) -> T:
        if (key := repr(about)) not in self._answers:
            self._answers[key] = ask()
        answer: T = self._answers[key]
        return answer

    def is_repeat(self, messages: object) -> bool:
        """False the first time that it is shown these messages, and true after that."""
        is_repeat = (key := repr(messages)) in self._seen
        self._seen.add(key)
        return is_repeat
