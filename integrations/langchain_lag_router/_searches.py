"""An agent's searches in this turn, read from its messages: counters in state would carry over."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from lag_router._config.sections import Halting
from lag_router._reasoning.answer import Halt
from lag_router._reasoning.saturation import is_saturated
from langchain_lag_router._settings import stored

REFUSED = "lag_refused"  # marks the result of a call that we did not run
_BEFORE = "lag_before"  # on a reply: the counts of its turn so far


class Searches:
    def __init__(
        self, messages: Sequence[AnyMessage], is_search: Callable[[str], bool], limits: Halting
    ) -> None:
        turn = list(takewhile(lambda m: not isinstance(m, HumanMessage), reversed(messages)))[::-1]
        self._limits = limits
        self._results = {m.tool_call_id: m for m in turn if isinstance(m, ToolMessage)}
        replies = [message for message in turn if isinstance(message, AIMessage)]
        calls = [reply.tool_calls for reply in replies]
        # A wave is the searches that the model asked for in one reply.
        self._waves = [[c["id"] or "" for c in each if is_search(c["name"])] for each in calls]
        unseen = replies[0].response_metadata.get(_BEFORE, {}) if replies else {}
        self._unseen_searches: int = unseen.get("searches", 0)
        self.refused_waves: int = unseen.get("refused_waves", 0) + sum(
            any(self._refused(c["id"] or "") for c in each) for each in calls
        )

    def noted_on(self, reply: BaseMessage) -> BaseMessage:
        """A summary may replace the start of the turn, so later replies carry its counts."""
        searches = self._unseen_searches + sum(map(len, self._waves))
        if not (getattr(reply, "tool_calls", None) and (searches or self.refused_waves)):
            return reply
        counts = stored({"searches": searches, "refused_waves": self.refused_waves})
        metadata = {**reply.response_metadata, _BEFORE: counts}
        return reply.model_copy(update={"response_metadata": metadata})

    def halt(self, call_id: str | None = None) -> Halt | None:
        """Why this call, or else the next one, may not search."""
        earlier: list[str] = []
        before = self._unseen_searches
        for wave in self._waves:
            if call_id in wave:
                before += wave.index(call_id)
                break
            before += len(wave)
            found = [text for each in wave for text in self._passages(each)]
            if is_saturated(found, earlier, self._limits.gamma):
                return "saturated"
            earlier += found
        return "t_max" if before >= self._limits.t_max else None

    def _refused(self, call_id: str) -> bool:
        return call_id in self._results and REFUSED in self._results[call_id].response_metadata

    def _passages(self, call_id: str) -> list[str]:
        result = self._results.get(call_id)
        if result is None or result.status == "error":
            return []
        if isinstance(result.artifact, list) and all(
            isinstance(d, Document) for d in result.artifact
        ):
            return [document.page_content for document in result.artifact]
        # A blank line is what create_retriever_tool puts between documents.
        return [text for text in result.text.split("\n\n") if text.strip()]
