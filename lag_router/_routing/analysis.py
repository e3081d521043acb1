"""All that is known of a message once it is read. The policy needs nothing else."""

from typing import Literal, NamedTuple

from lag_router._config import Config
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import NO_HINTS, Hints
from lag_router._types import Flag, Relation, Signals

# How much of an analysis is wanted. A message that a shortcut has decided needs no signals.
Extent = Literal["words", "query", "signals"]


class ToAnalyse(NamedTuple):
    conversation: Conversation
    config: Config  # of the message's mode
    extent: Extent = "signals"


class Analysis(NamedTuple):
    words: str  # the person's own
    query: str  # what is scored, and searched for
    hints: Hints = NO_HINTS

    relation: Relation | None = None
    leans_on_history: bool = False  # so the query can't be understood alone
    earlier: tuple[str, ...] = ()  # the latest turns that it leans on
    is_settled: bool = False  # what it leaves open has an answer, so asking back is ruled out
    must_search: bool = False  # so a direct answer is ruled out
    points_at_a_document: bool = False  # that is attached or in view, as "Summarise this" does

    raw: Signals | None = None  # None where the message was not scored
    flags: tuple[Flag, ...] = ()  # what went wrong in scoring it
