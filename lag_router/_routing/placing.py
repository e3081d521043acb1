"""Hands messages to the chooser of sources: redacted, and held to their `search_in`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._routing.chooser import Choice, Chooser, Routed
from lag_router._scoring.gateway import Gateway
from lag_router._types import SEARCHING, Route, SearchIn

T = TypeVar("T")


def permitted(chooser: Chooser, where: SearchIn, route: Route = "retrieve") -> list[str]:
    ruled_out = barred(chooser, where)
    names = (chooser.sources[at].name for at in sorted(chooser._allowed[route]))
    return [name for name in names if name not in ruled_out]


def barred(chooser: Chooser, where: SearchIn) -> set[str]:
    """The names of the sources that `search_in` rules out."""
    wanted = where == "external"
    return set() if where == "smart" else {s.name for s in chooser.sources if s.external != wanted}


def unbarred(targets: Mapping[str, T], ruled_out: Collection[str]) -> dict[str, T]:
    """What an application searches with, by source. It must never fall back on one of the rest."""
    left = {name: target for name, target in targets.items() if name not in ruled_out}
    if not left:
        raise InputError(
            "search_in rules out every source for this message. Add a direct branch or tool for "
            "it to go to, or mark a source with Source(..., external=True)."
        )
    return left


def place(
    chooser: Chooser,
    messages: Sequence[Routed],
    config_for: Callable[[str], Config],
    gateway: Gateway,
) -> list[Routed]:
    placed = list(messages)
    alike: dict[tuple[str, SearchIn], dict[int, Routed]] = defaultdict(dict)
    for at, message in enumerate(messages):
        decision = message.decision
        if decision.route in SEARCHING:
            where = decision.search_in
            if safe := _redacted(message, gateway):
                alike[decision.mode, where][at] = safe
                continue
            sources, flags = _unread(chooser, where, decision.route)
            changes = {"sources": sources, "flags": (*dict.fromkeys((*decision.flags, *flags)),)}
            placed[at] = message._replace(decision=decision.model_copy(update=changes))

    for (mode, where), group in alike.items():
        config = config_for(mode)
        decisions = _held_to(chooser, where).place(list(group.values()), config)
        for at, decision in zip(group, decisions, strict=True):
            placed[at] = messages[at]._replace(decision=decision)
    return placed


def place_step(
    chooser: Chooser, gateway: Gateway, question: str, where: SearchIn, config: Config
) -> Choice:
    safe = gateway.redacted(question)
    if safe is None:
        return _unread(chooser, where)
    return _held_to(chooser, where).for_step(safe, config)


def _held_to(chooser: Chooser, where: SearchIn) -> Chooser:
    ruled_out = barred(chooser, where)
    return chooser.among(chooser.names.keys() - ruled_out) if ruled_out else chooser


def _unread(chooser: Chooser, where: SearchIn, route: Route = "retrieve") -> Choice:
    """With no text to go by, the first two, and none that is external unless that was asked for."""
    names = permitted(chooser, "internal" if where == "smart" else where, route)
    return Choice(tuple(names[:2]), ("redaction_failed",))


def _redacted(message: Routed, gateway: Gateway) -> Routed | None:
    if not gateway.redacts:
        return message
    conversation, meaning = message.conversation, message.meaning
    turns = conversation.history if meaning.leans_on_history else ()
    safe = gateway.all_redacted([meaning.text, *(turn.text for turn in turns)])
    if safe is None or "redaction_failed" in message.decision.flags:
        return None
    history = tuple(turn._replace(text=text) for turn, text in zip(turns, safe[1:], strict=True))
    return message._replace(
        conversation=replace(conversation, history=history), meaning=meaning._replace(text=safe[0])
    )
