"""Analysis for a model that reads no history: rules work out what the earlier turns add."""

from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any, TypeVar

from lag_router._config import Config
from lag_router._english import assistant_turn, small_talk
from lag_router._english.cues import seems_to_continue
from lag_router._options import picked_option
from lag_router._routing.analysis import (
    Analysis,
    Score,
    ToAnalyse,
    as_it_stands,
    may_be_incomplete,
    with_signals,
)
from lag_router._routing.conversation import Conversation, Turn
from lag_router._routing.query import shortened
from lag_router._scoring.scorer import Measurement
from lag_router._types import Exchange, is_guess

T = TypeVar("T")
# A rule yields each text that it needs scored, so that many messages can share a pass of the model.
Rule = Generator[str, Measurement, T]

_EARLIER_TURNS = 4


def analyse_by_rules(messages: Sequence[ToAnalyse], score: Score) -> list[Analysis]:
    rules = [_analysis(message) for message in messages]
    analyses = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(rules)))
    while replies:
        wanted = {}
        for at, reply in replies.items():
            try:
                wanted[at] = Exchange(rules[at].send(reply))
            except StopIteration as finished:
                analyses[at] = finished.value
        replies = dict(zip(wanted, score([*wanted.values()]), strict=True)) if wanted else {}
    return [analyses[at] for at in range(len(rules))]


def is_chat(conversation: Conversation, config: Config) -> bool:
    """Small talk, unless it is really a yes to the assistant's offer, or a no to its question."""
    text, reply = conversation.words, conversation.last_reply
    return _is_small_talk(conversation, config) and not (
        _accepted_offer(conversation, config)
        or (small_talk.could_be_an_answer(text) and assistant_turn.asks_back(reply))
    )


def _analysis(message: ToAnalyse) -> Rule[Analysis]:
    conversation, config, extent = message
    found = as_it_stands(message)
    if extent == "words" or not conversation.text:
        return found
    has_topic = _has_topic(conversation, config)
    if conversation.history:
        found = yield from _related(found, conversation, has_topic, config)
        found = found._replace(query=shortened(_beside(found, conversation), config.budget.query))
    if extent == "query":
        return found
    found = found._replace(is_joined=found.subject != found.words)
    return with_signals(found, message, (yield found.subject), has_topic)


def _related(
    alone: Analysis, conversation: Conversation, has_topic: bool, config: Config
) -> Rule[Analysis]:
    text, previous, last_reply = conversation.words, conversation.previous, conversation.last_reply
    offer, earlier = _accepted_offer(conversation, config), _latest_turns(conversation)
    if previous and (yield from _was_clarified(previous, last_reply, config)):
        reply = offer or picked_option(text, last_reply) or text
        return alone._replace(
            subject=f"{previous.words}\n{reply}".strip(),
            relation="clarified",
            earlier=earlier if _has_topic(previous, config) else (),
            must_search=(yield reply).raw.depth >= config.routing.direct_below,
        )
    if offer:
        return alone._replace(
            subject=offer, relation="accepted_offer", earlier=earlier, must_search=True
        )
    if has_topic and _is_incomplete(text, (yield text)):
        return alone._replace(relation="follow_up", earlier=earlier)
    return alone


def _beside(found: Analysis, conversation: Conversation) -> str:
    """Rules can't tell which earlier words matter, so the whole message before is searched too."""
    before = conversation.previous.words if found.earlier and conversation.previous else ""
    return found.subject if found.subject.startswith(before) else f"{before}\n{found.subject}"


def _was_clarified(previous: Conversation, reply: str, config: Config) -> Rule[bool]:
    """No marker is needed, so this works when the application wrote the question."""
    limits = config.routing
    if _is_small_talk(previous, config) or not assistant_turn.may_want_more(reply):
        return False
    if not previous.text:
        return True
    if assistant_turn.asks_back(reply):
        # After a writing task, a lone question is likely to be the piece of writing itself.
        raw = (yield previous.words).raw
        return raw.depth >= limits.direct_below or raw.ambiguity >= limits.clarify_at
    if previous.has_document or _has_topic(previous, config) or "clarify" in limits.disabled:
        return False
    raw, flags, _, _ = yield previous.words
    return raw.ambiguity >= limits.clarify_at and not is_guess(flags)


def _is_incomplete(text: str, measured: Measurement) -> bool:
    """A needless rewrite costs one short call, and a missed one the answer, so the bar is low."""
    return may_be_incomplete(measured) or seems_to_continue(text)


def _accepted_offer(conversation: Conversation, config: Config) -> str | None:
    """The assistant's question or offer, if all that the message says is yes to it."""
    accepts = _is_small_talk(conversation, config) and small_talk.says_yes(conversation.words)
    return assistant_turn.offer_in(conversation.last_reply) if accepts else None


def _is_small_talk(conversation: Conversation, config: Config) -> bool:
    return conversation.message.is_only_a_command or small_talk.is_small_talk(
        conversation.words, config.small_talk.expressions
    )


def _has_topic(conversation: Conversation, config: Config) -> bool:
    """Whether an earlier turn can settle what the message leaves open."""
    more = config.small_talk.expressions
    for turn in reversed(conversation.dialogue):
        is_manners = more and not turn.attachments and small_talk.is_small_talk(turn.text, more)
        if not is_manners and _is_substantial(turn):
            return True
    return False


def _latest_turns(conversation: Conversation) -> tuple[str, ...]:
    spoken = (turn for turn in reversed(conversation.history) if turn.role in ("user", "assistant"))
    latest = islice(filter(_is_substantial, spoken), _EARLIER_TURNS)
    return tuple(turn.text for turn in latest)[::-1]


def _is_substantial(turn: Turn) -> bool:
    """Whether a later "it" could refer to something here."""
    if turn.role == "system" or turn.is_only_a_command:
        return False
    if turn.attachments:
        return True
    if turn.role == "assistant":
        return bool(small_talk.substance(turn.text))
    return bool(turn.text) and not small_talk.is_small_talk(turn.text)
