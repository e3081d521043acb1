"""What a Pipeline takes from a retriever, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from lag_router import _html
from lag_router._errors import InputError
from lag_router._types import Decision

T = TypeVar("T")

# In order of precedence: an answer reports the first that applies.
Halt = Literal["error", "deadline", "no_evidence", "saturated", "unanswerable", "t_max", "done"]
HALTS: tuple[Halt, ...] = get_args(Halt)
_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Passage:
    """One result of a search. Two with the same `id`, or else the same text, count as one."""

    text: str
    id: str | int | None = None
    score: float | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    source: str | None = field(default=None, kw_only=True)
    """The name of the source that it came from. A Pipeline with several fills this in."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"A Passage's text should be a str, not {type(self.text).__name__}.")
        if self.metadata is None:  # as a store may give for a passage that has none
            object.__setattr__(self, "metadata", {})


@dataclass(frozen=True)
class WrappedPassage(Passage):
    """A framework's document or node, kept so that the user gets their own object back."""

    original: Any = field(default=None, repr=False, compare=False)


def identity(passage: Passage) -> tuple[str, str]:
    if passage.source:  # two sources may each have an id of 1
        return ("both", f"{passage.id} {passage.text}")
    return ("text", passage.text) if passage.id in (None, "") else ("id", str(passage.id))


def name_of(passage: Passage) -> str:
    """Its id, or else how it starts."""
    return passage.text[:_NAME_CHARACTERS] if passage.id in (None, "") else str(passage.id)


def best_first(results: Iterable[Sequence[Passage]]) -> tuple[Passage, ...]:
    """Every search's first passage, then every second, and so on, so cuts fall on the worst."""
    unique: dict[object, Passage] = {}
    for passage in filter(None, chain.from_iterable(zip_longest(*results))):
        unique.setdefault(identity(passage), passage)
    return tuple(unique.values())


@dataclass(frozen=True)
class Step:
    """What was searched for. `answer` is None where the passages don't say, and in a hop."""

    question: str
    answer: str | None
    passages: tuple[Passage, ...]
    sources: tuple[str, ...] = ()
    """The names of the sources that were searched, if there are several to choose from."""
    is_hop: bool = False
    """Whether it was taken with no planner, so that nothing read an answer from its passages."""
    led_from: Passage | None = None
    """The passage that a hop followed. None if it came from the message itself."""


@dataclass(frozen=True)
class Clarification:
    """A question back to the user. `str()` gives it with its options numbered."""

    question: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.question, *(f"{n}. {o}" for n, o in enumerate(self.options, 1))])


@dataclass(frozen=True)
class Usage:
    """What a turn spent on LLMs, routing included, and how long it took."""

    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = field(default=0.0, compare=False)
    estimated: bool = False
    """Whether some call came with no counts from its provider, so that its length stood in."""


@dataclass(frozen=True)
class Answer:
    """The reply to a message. "[2]" in the text cites `sources[1]`."""

    text: str
    decision: Decision
    sources: tuple[Passage, ...] = ()
    steps: tuple[Step, ...] = ()
    halt: Halt = "done"
    clarification: Clarification | None = None
    flags: tuple[str, ...] = ()
    usage: Usage = field(default=Usage(), compare=False)

    @property
    def partial(self) -> bool:
        """Whether the work stopped before every step was answered."""
        return self.halt != "done"

    def to_dict(self) -> dict[str, Any]:
        """Return JSON types, provided that the passages' metadata holds no others."""
        asked = self.clarification
        return {
            "text": self.text,
            "decision": self.decision.to_dict(),
            "sources": [
                {"text": p.text, "id": p.id, "score": p.score, "metadata": dict(p.metadata)}
                | ({"source": p.source} if p.source else {})
                for p in self.sources
            ],
            "steps": [
                {"question": step.question, "answer": step.answer}
                | ({"sources": list(step.sources)} if step.sources else {})
                | ({"led_from": self._number_of(step.led_from)} if step.is_hop else {})
                for step in self.steps
            ],
            "halt": self.halt,
            "partial": self.partial,
            "clarification": asked and {"question": asked.question, "options": [*asked.options]},
            "flags": list(self.flags),
            "usage": asdict(self.usage),
        }

    def _number_of(self, passage: Passage | None) -> int | None:
        """As the text would cite it."""
        return self.sources.index(passage) + 1 if passage in self.sources else None

    def _repr_html_(self) -> str:
        return _html.answer(self.to_dict())


def outcome_fields(answer: Answer) -> dict[str, Any]:
    """What both frameworks report beside the text and the sources."""
    names = ("decision", "steps", "halt", "partial", "clarification", "flags", "usage")
    return {name: getattr(answer, name) for name in names}


def reply_flags(answer: Answer) -> tuple[str, ...]:
    """The flags that are known only once the text has been written."""
    return tuple(flag for flag in answer.flags if flag.startswith("reply_"))


def originals(answer: Answer, kind: type[T], make: Callable[[Passage], T]) -> list[T]:
    """The sources as a framework's objects. One that was pinned may have to be made into one."""
    found = ((passage, getattr(passage, "original", None)) for passage in answer.sources)
    return [own if isinstance(own, kind) else make(passage) for passage, own in found]


def steps_behind(passage: Passage, answer: Answer) -> list[dict[str, str | None]]:
    """The steps that found this passage, for a document's metadata."""
    return [
        {"question": step.question, "answer": step.answer}
        | ({"led_from": name_of(step.led_from)} if step.led_from else {})
        for step in answer.steps
        if identity(passage) in map(identity, step.passages)
    ]


class Event(NamedTuple):
    """Progress, in this order.

    "decision": a Decision, and again if a second look changes it. "plan": the sub-questions.
    "step": a Step. "evidence": the Answer without its text. "token": a str. "answer": the Answer.
    """

    kind: Literal["decision", "plan", "step", "evidence", "token", "answer"]
    value: Any
