"""Which sources to search: the best one, unless others are close or none is near the subject."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from lag_router._calls import awaited
from lag_router._config import Config
from lag_router._errors import ConfigError, InputError, raise_if_control_flow
from lag_router._scoring.embeddings import as_embedder
from lag_router._scoring.gateway import Gateway, TimedOut
from lag_router._sources.source import Key, Source, checked, name_of
from lag_router._telemetry import log_fallback
from lag_router._text import clip
from lag_router._types import SEARCHING, Flag, Route, SearchIn

if TYPE_CHECKING:
    from lag_router._scoring.taught import Label
    from lag_router._sources.match import Match

Selector = Callable[[str, list[Source]], Any]

# A message of several parts may need several sources, and fits each less evenly.
_PARTS_MARGINS, _MOST_PARTS = 3, 4
_MOST_OFFERED = 8  # to a selector
_TURN_CHARACTERS = 200
_OFF_TOPIC_ACTIONS = ("retrieve", "direct", "refuse")


class Query(NamedTuple):
    """What sources are chosen for."""

    text: str | None  # None where the redactor has already failed on it
    route: Route = "retrieve"
    earlier: Sequence[str] = ()  # the turns that it leans on
    may_be_off_topic: bool = True


class Choice(NamedTuple):
    sources: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()


class Chooser:
    def __init__(
        self,
        sources: Iterable[Source],
        embedder: Any,
        selector: Selector | None,
        config: Config,
        gateway: Gateway,
        taught: "Sequence[Label] | None" = None,  # in place of those of the config's folder
    ) -> None:
        if not (selector is None or callable(selector)):
            raise InputError(
                "selector= takes a function from a question and a list of sources to a name."
            )
        self.sources = checked(sources)
        self.names = {source.name: position for position, source in enumerate(self.sources)}
        if embedder is not None:
            as_embedder(embedder)  # so that a mistake raises now
        self.embedder = embedder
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
        # Imported late, since NumPy is slow to import.
        from lag_router._scoring.taught import taught_labels
        from lag_router._sources.match import Similarity

        taught = taught_labels(config) if taught is None else taught
        self._similarity = Similarity(self.sources, self.embedder, gateway, taught)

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

    def of(self, keys: Iterable[Key], embedder: Any, config: Config) -> "Chooser":
        """One with just these sources. This one's embedder and vectors serve, if it has any."""
        sources = checked(dict.fromkeys(map(self._source, keys)).keys())
        if self.embedder is not None:
            embedder = self.embedder
        if embedder is self.embedder and all(self.get(s.name) == s for s in sources):
            return self.among([source.name for source in sources])
        return Chooser(sources, embedder, self.selector, config, self._gateway)

    def excluded(self, where: SearchIn) -> set[str]:
        """The names of the sources that `search_in` rules out."""
        if where == "smart":
            return set()
        return {s.name for s in self.sources if s.external != (where == "external")}

    def permitted(self, where: SearchIn, route: Route = "retrieve") -> list[str]:
        excluded = self.excluded(where)
        names = (self.sources[at].name for at in sorted(self._allowed[route]))
        return [name for name in names if name not in excluded]

    def leaves_nothing(self, where: SearchIn) -> bool:
        """Whether there are sources, and `search_in` rules them all out."""
        return where != "smart" and bool(self.sources) and not self.permitted(where)

    def choose(self, queries: Sequence[Query], where: SearchIn, config: Config) -> list[Choice]:
        excluded = self.excluded(where)
        held = self.among(self.names.keys() - excluded) if excluded else self
        wordings = list(map(self._wordings, queries))
        matches = iter(self._similarity.match([*filter(None, wordings)], config.providers.timeout))
        choices = []
        timed_out: TimedOut = set()
        for query, texts in zip(queries, wordings, strict=True):
            if not texts:  # with nothing to go by: the first two, and external ones only if asked
                names = self.permitted("internal" if where == "smart" else where, query.route)
                choices.append(Choice(tuple(names[:2]), ("redaction_failed",)))
                continue
            match = next(matches)
            judged = match if query.may_be_off_topic else match._replace(nearness=math.inf)
            choices.append(held._choose(texts[-1], judged, query.route, config, timed_out))
        return choices

    def for_step(self, question: str, where: SearchIn, config: Config) -> Choice:
        """A step is never refused: the message that it serves was on topic."""
        ((sources, flags),) = self.choose([Query(question)], where, config)
        return Choice(sources, tuple(flag for flag in flags if flag != "off_topic"))

    def _source(self, key: Key) -> Source:
        source = key if isinstance(key, Source) else self.get(name_of(key))
        if source is None:
            raise InputError(
                f"The router has no source named {key!r:.60}. Give Source({key!r:.60}, "
                "description) in its place, or pass router=Router(sources=[...]) with one of that "
                "name."
            )
        return source

    def _wordings(self, query: Query) -> list[str]:
        """A follow-up is judged both alone, in case it changes the subject, and after its turns."""
        if query.text is None:
            return []
        safe = self._gateway.all_redacted([query.text, *query.earlier]) or []
        if len(safe) < 2:
            return safe
        text, *earlier = safe
        return [text, "\n".join([*(clip(turn, _TURN_CHARACTERS) for turn in earlier), text])]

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
        if self.selector and config.rollout.state != "on":  # so it chooses as it did without us
            every = [self.sources[at] for at in sorted(allowed)]
            return self._deferred(question, every, flags, config, timed_out)
        if route == "decompose":
            needed = match.rivals(allowed, _PARTS_MARGINS * settings.margin, _MOST_PARTS)
            return Choice(tuple(self.sources[at].name for at in needed), flags)
        goes_nowhere = "off_topic" in flags and settings.off_topic in ("direct", "refuse")
        if goes_nowhere:
            return Choice(tuple(source.name for source in rivals[:2]), flags)
        return self._deferred(question, rivals, flags, config, timed_out)

    def _deferred(
        self,
        question: str,
        rivals: list[Source],
        flags: tuple[Flag, ...],
        config: Config,
        timed_out: TimedOut,
    ) -> Choice:
        """The selector's choice among the rivals, or else the first two."""
        names = tuple(source.name for source in rivals[:2])
        if len(rivals) < 2 or self.selector is None or config.reasoning.one_call:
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
