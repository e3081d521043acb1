"""How the loop talks to its drivers.

The loop does no I/O. It is a generator, a flow, that yields a request and is sent the result or
thrown the exception. One driver serves it with threads and one with tasks, so they can't drift.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from lag_router._errors import raise_if_control_flow
from lag_router._reasoning.answer import Event

T = TypeVar("T")

# An iterator that is not streamed to the user is read this far at most.
MAX_ITEMS = 20_000


@dataclass(frozen=True)
class Call:
    """Call a service. If it returns an iterator, the result is a list of the items."""

    service: str
    arguments: tuple[Any, ...]
    timeout: float | None = None


@dataclass(frozen=True)
class Write:
    """Call the LLM, pass each piece on as a token event, and give back the whole text."""

    messages: list[dict[str, Any]]
    timeout: float | None


@dataclass(frozen=True)
class Together:
    """Run flows side by side, and give back their results in order. They can't yield events."""

    flows: Sequence["Flow[Any]"]


@dataclass(frozen=True)
class Span:
    """Run one step's flow through the "span" service, so that a trace can show it as a whole."""

    question: str
    flow: "Flow[Any]"


Request = Call | Write | Together | Span | Event
Flow = Generator[Request, Any, T]
Services = Mapping[str, Callable[..., Any]]


class CallTimeoutError(TimeoutError):
    def __init__(self, seconds: float | None) -> None:
        super().__init__(
            f"No reply within {seconds} s. Raise halting.timeout if that is too short."
        )


class Cursor:
    """A flow, paused at its current request. That is None once it has returned its `result`."""

    def __init__(self, flow: Flow[Any]) -> None:
        self._flow = flow
        self.request: Request | None = None
        self.result: Any = None
        self.send(None)

    def send(self, result: Any) -> None:
        self._advance(self._flow.send, result)

    def throw(self, error: Exception) -> None:
        raise_if_control_flow(error)
        self._advance(self._flow.throw, error)

    def _advance(self, resume: Callable[[Any], Request], value: Any) -> None:
        try:
            self.request = resume(value)
        except StopIteration as stop:
            self.request, self.result = None, stop.value
