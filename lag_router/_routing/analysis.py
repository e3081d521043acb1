"""All that is known of a message once it is read. The policy needs nothing else."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from lag_router._config import Config
from lag_router._options import picked_option
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import NO_HINTS, Hints
from lag_router._routing.query import shortened, standing_alone
from lag_router._scoring.scorer import Measurement
from lag_router._scoring.wrappers import exchange_of, own_words
from lag_router._types import Exchange, Flag, Odds, Relation, Signals, is_guess

# How much of an analysis is wanted. A message that a shortcut has decided needs no signals.
Extent = Literal["words", "query", "signals"]
Score = Callable[[Sequence[Exchange]], list[Measurement]]

# Past this, the model reads too little of the history to say that a referent isn't there.
_HISTORY_IN_VIEW = 700
_INCOMPLETE_AT = 0.1
_MOST_GUESSED = 30  # words of the message before, where the model could pick none


class ToAnalyse(NamedTuple):
    conversation: Conversation
    config: Config  # of the message's mode
    extent: Extent = "signals"


class Analysis(NamedTuple):
    words: str  # the person's own
    subject: str  # what rules and sources judge: the words, and what the history adds to them
    query: str  # what is searched for
    hints: Hints = NO_HINTS

    relation: Relation | None = None
    earlier: tuple[str, ...] = ()  # turns that it leans on, where no model could pick from them
    is_joined: bool = False  # rules had the subject scored, in place of the words
    is_settled: bool = False  # what it leaves open has an answer, so asking back is ruled out
    must_search: bool = False  # so a direct answer is ruled out
    points_at_a_document: bool = False  # that is attached or in view, as "Summarise this" does

    raw: Signals | None = None  # None where the message was not scored
    odds: Odds | None = None  # None where the model did not give depth and ambiguity
    difficulty: float | None = None
    flags: tuple[Flag, ...] = ()  # what went wrong in scoring it


def analyse(messages: Sequence[ToAnalyse], score: Score) -> list[Analysis]:
    """One pass of a model that reads the history, for all the messages that need it."""
    exchanges = [_to_read(message) for message in messages]
    measured = iter(score([*filter(None, exchanges)]))
    return [
        _read(message, exchange, next(measured)) if exchange else as_it_stands(message)
        for message, exchange in zip(messages, exchanges, strict=True)
    ]


def as_it_stands(message: ToAnalyse) -> Analysis:
    conversation, config, _ = message
    words = conversation.words
    return Analysis(words, words, shortened(words, config.budget.query), conversation.hints)


def with_signals(
    found: Analysis, message: ToAnalyse, measured: Measurement, has_referent: bool
) -> Analysis:
    """Whatever a message leaves open, a document or another referent is taken to settle."""
    conversation, config, _ = message
    raw, has_document = measured.raw, conversation.has_document
    # "Summarise the deck" can't be answered without the deck.
    needs_document = found.hints.shows_a_document and raw.ambiguity >= config.routing.clarify_at
    return found._replace(
        raw=raw._replace(ambiguity=0.0) if has_referent or has_document else raw,
        odds=measured.odds,
        difficulty=measured.insight.difficulty,
        flags=measured.flags,
        is_settled=has_referent or has_document or found.relation == "clarified",
        must_search=found.must_search or needs_document,
        points_at_a_document=has_document and may_be_incomplete(measured),
    )


def may_be_incomplete(measured: Measurement) -> bool:
    return is_guess(measured.flags) or measured.raw.ambiguity >= _INCOMPLETE_AT


def _to_read(message: ToAnalyse) -> Exchange | None:
    conversation, _, extent = message
    if extent == "words" or not conversation.words:
        return None
    if not conversation.history:
        return Exchange(conversation.words) if extent == "signals" else None
    said = picked_option(conversation.words, conversation.last_reply) or conversation.words
    return exchange_of(said, ((turn.role, turn.text) for turn in conversation.dialogue))


def _read(message: ToAnalyse, exchange: Exchange, measured: Measurement) -> Analysis:
    found, said, previous = as_it_stands(message), exchange.text, message.conversation.previous
    relation, borrowed = measured.insight.relation, measured.insight.borrowed
    if previous and is_guess(measured.flags):
        relation, borrowed = "follow_up", tuple(previous.words.split()[:_MOST_GUESSED])
        found = found._replace(earlier=(previous.words,))
    if said != found.words:  # it picks an option, and so rules the others out
        relation, borrowed = "clarified", ()
    if previous and relation == "clarified":
        said = f"{previous.words}\n{said}".strip()
    if relation:
        query = standing_alone(said, borrowed, message.config.budget.query)
        found = found._replace(subject=query, query=query, relation=relation)
    if message.extent == "query":
        return found
    return with_signals(found, message, measured, _may_be_out_of_view(message.conversation))


def _may_be_out_of_view(conversation: Conversation) -> bool:
    """Whether the history holds things that the model doesn't read, and a reference could mean."""
    turns = [turn for turn in conversation.history if turn.role != "system"]
    if any(turn.attachments or (turn.role == "tool" and turn.text) for turn in turns):
        return True
    lengths = (len(own_words(turn.text)) for turn in reversed(turns))
    return any(total > _HISTORY_IN_VIEW for total in accumulate(lengths))
