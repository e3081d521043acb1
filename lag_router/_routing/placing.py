"""Hands messages to the chooser of sources: redacted, and held to their `search_in`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from lag_router._config import Config
from lag_router._routing.chooser import Choice, Chooser, Routed
from lag_router._routing.steering import search_in, tier_of
from lag_router._scoring.gateway import Gateway
from lag_router._types import SEARCHING, Route, SearchIn


def permitted(chooser: Chooser, where: SearchIn, route: Route = "retrieve") -> list[str]:
    sources = (chooser.sources[at] for at in sorted(chooser._allowed[route]))
    return [s.name for s in sources if where == "smart" or s.external == (where == "external")]


def place(
    chooser: Chooser, messages: Sequence[Routed], config_for: Callable[[str], Config], gate: Gateway
) -> list[Routed]:
    placed = list(messages)
    alike: dict[tuple[str, SearchIn], dict[int, Routed]] = defaultdict(dict)
    for at, message in enumerate(messages):
        decision = message.decision
        if decision.route in SEARCHING:
            where = search_in(message.conversation, config_for(decision.mode))
            if safe := _redacted(message, gate):
                alike[decision.mode, where][at] = safe
                continue
            sources, flags = _unread(chooser, where, decision.route)
            changes = {"sources": sources, "flags": (*dict.fromkeys((*decision.flags, *flags)),)}
            placed[at] = message._replace(decision=decision.model_copy(update=changes))

    for (mode, where), group in alike.items():
        config = config_for(mode)
        decisions = _held_to(chooser, where).place(list(group.values()), config)
        for at, decision in zip(group, decisions, strict=True):
            if decision.route not in SEARCHING:  # it is off topic
                tier = tier_of(decision.route, None, config)
                decision = decision.model_copy(update={"tier": tier})
            placed[at] = messages[at]._replace(decision=decision)
    return placed


def place_step(
    chooser: Chooser, gate: Gateway, question: str, where: SearchIn, config: Config
) -> Choice:
    safe = gate.redacted(question)
    return (
        _unread(chooser, where) if safe is None else _held_to(chooser, where).for_step(safe, config)
    )


def _held_to(chooser: Chooser, where: SearchIn) -> Chooser:
    if where == "smart":
        return chooser
    return chooser.among([s.name for s in chooser.sources if s.external == (where == "external")])


def _unread(chooser: Chooser, where: SearchIn, route: Route = "retrieve") -> Choice:
    """With no text to go by, the first two, and none that is external unless that was asked for."""
    names = permitted(chooser, "internal" if where == "smart" else where, route)
    return Choice(tuple(names[:2]), ("redaction_failed",))


def _redacted(message: Routed, gate: Gateway) -> Routed | None:
    if not gate.redacts:
        return message
    conversation, meaning = message.conversation, message.meaning
    turns = conversation.history if meaning.leans_on_history else ()
    safe = gate.all_redacted([meaning.text, *(turn.text for turn in turns)])
    if safe is None or "redaction_failed" in message.decision.flags:
        return None
    history = tuple(turn._replace(text=text) for turn, text in zip(turns, safe[1:], strict=True))
    return message._replace(
        conversation=replace(conversation, history=history), meaning=meaning._replace(text=safe[0])
    )
