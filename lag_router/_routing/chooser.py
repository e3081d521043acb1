"""Which sources to search: the best one, unless others are close or none is near the subject."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from lag_router._config import Config
from lag_router._errors import ConfigError, InputError, raise_if_control_flow
from lag_router._routing.conversation import Conversation
from lag_router._routing.meaning import Meaning
from lag_router._routing.sources import Source, checked
from lag_router._routing.steering import tier_of
from lag_router._scoring.embeddings import as_embedder
from lag_router._scoring.gateway import Gateway, TimedOut
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._threads import awaited
from lag_router._types import SEARCHING, Decision, Route

if TYPE_CHECKING:
    from lag_router._routing.similarity import Match

Selector = Callable[[str, list[Source]], Any]

# A message of several parts may need several sources, and fits each less evenly.
_PARTS_MARGINS, _MOST_PARTS = 3, 4
_MOST_OFFERED = 8  # to a selector
_OFF_TOPIC_ACTIONS = ("retrieve", "direct", "refuse")


class Routed(NamedTuple):
    """A message whose route is decided."""

    conversation: Conversation
    decision: Decision
    meaning: Meaning
    may_be_off_topic: bool = False
    may_be_direct: bool = False  # if it is off topic


class Choice(NamedTuple):
    sources: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


class Chooser:
    def __init__(
        self,
        sources: Iterable[Source],
        embedder: Any,
        selector: Selector | None,
        config: Config,
        gateway: Gateway,
    ) -> None:
        if not (selector is None or callable(selector)):
            raise InputError(
                "selector= takes a function from a question and a list of sources to a name."
            )
        self.sources = checked(sources)
        self.names = {source.name: position for position, source in enumerate(self.sources)}
        self.embedder = None if embedder is None else as_embedder(embedder)
        self.selector = selector
        self._gateway = gateway
        self._allowed = dict.fromkeys(SEARCHING, frozenset(self.names.values()))
        if not self.sources:
            return
        for settings in config._in_every_mode():
            if settings.sources.off_topic not in (*_OFF_TOPIC_ACTIONS, *self.names):
                raise ConfigError(
                    f"sources.off_topic should be {', '.join(_OFF_TOPIC_ACTIONS)} or a source's "
                    f"name, not {settings.sources.off_topic!r:.60}."
                )
        from lag_router._routing.similarity import Similarity  # numpy is slow to import

        self._similarity = Similarity(self.sources, self.embedder, gateway)

    def load(self) -> None:
        if self.sources:
            self._similarity.load()

    def get(self, name: str) -> Source | None:
        return self.sources[self.names[name]] if name in self.names else None

    def among(self, names: Collection[str], routes: Collection[Route] = SEARCHING) -> Self:
        """A copy that may name only these sources. It shares the vectors."""
        wanted = {self.names[name] for name in names if name in self.names}
        narrowed = copy(self)
        narrowed._allowed = {
            route: allowed & wanted if route in routes else allowed
            for route, allowed in self._allowed.items()
        }
        return narrowed

    def without_selector(self) -> Self:
        alone = copy(self)
        alone.selector = None
        return alone

    def place(self, messages: Sequence[Routed], config: Config) -> list[Decision]:
        """Add their sources to decisions that search."""
        wordings = [_wordings(message) for message in messages]
        matches = self._similarity.match(wordings, config.providers.timeout)
        decisions = []
        timed_out: TimedOut = set()
        for message, texts, match in zip(messages, wordings, matches, strict=True):
            judged = match if message.may_be_off_topic else match._replace(nearness=math.inf)
            choice = self._choose(texts[-1], judged, message.decision.route, config, timed_out)
            decisions.append(_placed(message, choice, config))
        return decisions

    def for_step(self, question: str, config: Config) -> Choice:
        """A step is never refused: the message that it serves was on topic."""
        (match,) = self._similarity.match([[question]], config.providers.timeout)
        choice = self._choose(question, match, "retrieve", config, set())
        return Choice(choice.sources, tuple(f for f in choice.flags if f != "off_topic"))

    def _choose(
        self, question: str, match: "Match", route: Route, config: Config, timed_out: TimedOut
    ) -> Choice:
        settings, allowed, flags = config.sources, self._allowed[route], match.flags
        if match.nearness < settings.off_topic_below:
            flags = (*flags, "off_topic")
            if settings.off_topic not in _OFF_TOPIC_ACTIONS and (
                self.names.get(settings.off_topic, -1) in allowed
            ):
                return Choice((settings.off_topic,), flags)
        if not allowed:
            return Choice((), flags)

        rivals = [self.sources[at] for at in match.rivals(allowed, settings.margin, _MOST_OFFERED)]
        if len(rivals) > 1:
            flags = (*flags, "close_sources")
        if route == "decompose":
            needed = match.rivals(allowed, _PARTS_MARGINS * settings.margin, _MOST_PARTS)
            return Choice(tuple(self.sources[at].name for at in needed), flags)
        names = tuple(source.name for source in rivals[:2])
        goes_nowhere = "off_topic" in flags and settings.off_topic in ("direct", "refuse")
        if len(rivals) == 1 or self.selector is None or goes_nowhere:
            return Choice(names, flags)
        timeout = config.providers.timeout
        select = partial(self._select, self.selector, question, rivals, timeout)
        try:
            selected = self._gateway.call("selector", timeout, select, timed_out)
        except Exception as error:
            raise_if_control_flow(error)
            log_fallback("The selector", error, "the best two sources are searched")
            return Choice(names, (*flags, "selector_failed"))
        return Choice(selected, (*flags, "deferred"))

    def _select(
        self, selector: Selector, question: str, rivals: list[Source], timeout: float
    ) -> tuple[str, ...]:
        said = awaited(selector(question, rivals), timeout)
        listed = [said] if isinstance(said, str | Source) else said
        names = tuple(dict.fromkeys(s.name if isinstance(s, Source) else s for s in listed))
        if not names or any(self.names.get(n) not in self._allowed["retrieve"] for n in names):
            raise ValueError("The selector should return a source's name, or a list of them.")
        return names


def _wordings(message: Routed) -> list[str]:
    """A follow-up is judged both alone, in case it changes the subject, and after its history."""
    text = message.meaning.text
    if not message.meaning.leans_on_history:
        return [text]
    turns = [t for t in message.conversation.history if t.role in ("user", "assistant")]
    recent = [clip(turn.text, 200) for turn in turns if turn.is_substantial][-4:]
    return [text, "\n".join([*recent, text])]


def _placed(message: Routed, choice: Choice, config: Config) -> Decision:
    decision, action = message.decision, config.sources.off_topic
    route, tier, sources = decision.route, decision.tier, choice.sources
    where = f"look in {' and '.join(sources)}" if sources else "no source may be searched"
    if "off_topic" in choice.flags:
        if action == "direct" and message.may_be_direct:
            route, sources, where = "direct", (), "it is answered directly"
            tier = tier_of(route, None, config)
        elif action == "refuse":
            sources, where = (), "nothing is searched"
        where = f"it is off topic, so {where}"
    return decision.model_copy(
        update={
            "route": route,
            "tier": tier,
            "reason": f"{decision.reason.removesuffix('.')}; {where}.",
            "flags": (*decision.flags, *choice.flags),
            "sources": sources,
        }
    )
