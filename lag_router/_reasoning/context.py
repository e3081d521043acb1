"""What the application's hints bring to a prompt, beside the search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from lag_router._errors import InputError
from lag_router._reasoning.answer import Passage, WrappedPassage
from lag_router._reasoning.envelope import Envelope
from lag_router._reasoning.run import Run
from lag_router._reasoning.services import Flow, Together
from lag_router._routing.hints import Hints
from lag_router._text import clip
from lag_router._types import SEARCHING

_MAX_NOTES = 200
_USER_CHARACTERS = 200


class Context(NamedTuple):
    facts: str
    pinned: Sequence[Passage] = ()
    live: Sequence[str] = ()
    memory: Sequence[str] = ()

    @property
    def has_notes(self) -> bool:
        return bool(self.live or self.memory)

    def blocks(self, envelope: Envelope, found: Sequence[Passage] = ()) -> str:
        pinned = [passage.text for passage in self.pinned]
        blocks = [
            envelope.take_list("Pinned passages", pinned, "[{}]", whole=True),
            envelope.take_list("Passages", [passage.text for passage in found], "[{}]"),
            envelope.take_list("Live data", self.live, "-"),
            envelope.take_list("Memory", self.memory, "-"),
        ]
        return "\n\n".join(filter(None, blocks))


def gather_context(
    run: Run, query: str, pinned: Sequence[Passage], *, with_notes: bool = True
) -> Flow[Context]:
    """Live data and memory are fetched side by side, and only if the tier wants them."""
    notes = []
    if with_notes and run.tier.context == "full":
        live, memory = run.hints.live, run.hints.memory
        flows = [_notes(run, "live", live, query), _notes(run, "memory", memory, query)]
        if callable(live) and callable(memory):
            notes = yield Together(flows)
        else:
            notes = [(yield from flows[0]), (yield from flows[1])]
    return Context(_ambient_facts(run.hints), pinned, *notes)


def _ambient_facts(hints: Hints) -> str:
    now = datetime.now(ZoneInfo(hints.timezone)) if hints.timezone else datetime.now().astimezone()
    facts = f"It is {now:%A, %Y-%m-%d, %H:%M}, in the time zone {hints.timezone or now.tzname()}."
    user = " ".join(clip(hints.user or "", _USER_CHARACTERS).split())
    return f"{facts} The user is {user}." if user else facts


def pinned_for(run: Run) -> tuple[Passage, ...]:
    """A list among the documents is a folder."""
    if run.tier.context == "minimal" and run.decision.route not in SEARCHING:
        return ()
    passages, limits = [], run.config.envelope
    for item in run.hints.pinned:
        if isinstance(item, list | tuple):
            documents = item[: limits.folder_documents]
            passages += [_passage(each, limits.folder_characters) for each in documents]
        else:
            passages.append(_passage(item, limits.pinned_characters))
    return tuple(passage for passage in passages if passage.text)


def _notes(run: Run, name: str, given: Any, query: str) -> Flow[tuple[str, ...]]:
    if not callable(given):
        return _as_notes(given)
    try:
        return _as_notes((yield from run.call(name, given, query)))
    except Exception as error:
        run.note(name, error, "the answer goes without it")
        return ()


def _as_notes(given: Any) -> tuple[str, ...]:
    if isinstance(given, str | None):
        return (given,) if given else ()
    if isinstance(given, Iterable) and not isinstance(given, bytes | Mapping):
        notes = tuple(islice(given, _MAX_NOTES))
        if all(isinstance(note, str) for note in notes):
            return tuple(filter(None, notes))
    raise InputError("Live data and memory should be a str or a list of them.")


def _passage(document: Any, limit: int) -> Passage:
    # The core can't import the frameworks, so it knows their documents by their members.
    if isinstance(document, str):
        passage = Passage(document)
    elif isinstance(document, Passage):
        passage = document
    elif hasattr(document, "page_content"):
        text, name = document.page_content, document.id
        passage = WrappedPassage(text, name, metadata=document.metadata, original=document)
    elif hasattr(document, "get_content"):
        text, name = document.get_content(), document.node_id
        passage = WrappedPassage(text, name, metadata=document.metadata, original=document)
    else:
        raise InputError(
            "A pinned document is its text, a Passage or either framework's document, and a "
            f"folder is a list of those. One is a {type(document).__name__}."
        )
    return replace(passage, text=clip(passage.text, limit))
