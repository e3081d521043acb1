"""What is searched for once an LLM has rewritten a follow-up, whatever it wrote."""

import re
from collections.abc import Sequence

from lag_router._english.llm_replies import QUESTION_MARKS, REMARK, telling_words
from lag_router._reasoning.replies import lines_in
from lag_router._routing.conversation import Turn

_JSON_FIELD = re.compile(r'^\W*"\w+"\s*:\s*"(.*)"\W*$')
_MAX_LINES = 8


def query_from(reply: str, own_words: str, history: Sequence[Turn]) -> str | None:
    """The reply's query, with the person's own words if it lost any. None if it holds no query."""
    own = telling_words(own_words)
    earlier = {word for turn in history for word in telling_words(turn.text)} - own
    lines = [_JSON_FIELD.sub(r"\1", line[:2000]) for line in lines_in(reply)[:_MAX_LINES]]
    on_topic = [line for line in lines if telling_words(line) & earlier]
    asking = [line for line in lines if line.endswith(QUESTION_MARKS) and not REMARK.match(line)]
    best = next(iter([line for line in asking if line in on_topic] or on_topic or asking), None)
    return best if best is None or own <= telling_words(best) else f"{best}\n{own_words}"
