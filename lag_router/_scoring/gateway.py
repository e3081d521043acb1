"""The way from a router to its providers: redaction, then the cache, then a watched call."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from lag_router._calls import Cache, HungCalls, time_left, within
from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._telemetry import Monitor, log_fallback
from lag_router._text import GAP, MAX_CHARACTERS

T = TypeVar("T")
Given = TypeVar("Given", bound=Hashable)
Redactor = Callable[[str], str]
# The providers that have timed out in one call to a router, so that it waits for each only once.
TimedOut = set[Hashable]

# Where a long text was cut, half of a secret may be left, and a redactor would not know it.
_BESIDE_A_CUT = 200


class Gateway:
    def __init__(self, config: Config, redact: Redactor | None = None) -> None:
        if redact is not None and (not callable(redact) or inspect.iscoroutinefunction(redact)):
            raise InputError("redact= takes a plain function from a str to a str.")
        self.monitor = Monitor(config.telemetry.metrics, config.telemetry.spans)
        self.redacts = redact is not None
        self.reports = self.monitor.metrics or self.monitor.spans
        self._config, self._redact = config, redact
        self._cut = _cut_mark(config) if self.redacts else None
        self.hung: defaultdict[Hashable, HungCalls] = defaultdict(HungCalls)
        self.cache = Cache(config.cache.size, config.cache.ttl) if config.cache.size else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Gateway, (self._config, self._redact)

    def redacted(self, text: str) -> str | None:
        """The text as providers may see it, or None if they may not."""
        if self._redact is None or self._cut is None:
            return text
        try:
            # Piece by piece, since a redactor may not keep the mark of a cut.
            safe = map(self._redact, self._cut.split(text))
            *before, last = pieces = within(time_left(), lambda: [*safe], self.hung["redactor"])
            if not all(isinstance(piece, str) for piece in pieces):
                raise TypeError
        except Exception as error:
            log_fallback("The redactor", error, "no provider gets the text", private=True)
            self.monitor.count("provider_errors", "redactor", type(error).__name__)
            return None
        if not before:
            return last
        first, *between = (piece[:-_BESIDE_A_CUT] for piece in before)
        return GAP.join([first, *(piece[_BESIDE_A_CUT:] for piece in (*between, last))])

    def all_redacted(self, texts: Iterable[str]) -> list[str] | None:
        safe = []
        for text in texts:
            if (each := self.redacted(text)) is None:
                return None
            safe.append(each)
        return safe

    def each(
        self,
        name: str,
        inputs: Sequence[Given],
        read: Callable[[list[Given]], Sequence[T]],
        timeout: float | None = None,
        timed_out: TimedOut | None = None,
        asker: Hashable = None,
    ) -> list[T]:
        """One call for all the inputs whose results are not in the cache."""
        asker, cache = asker or name, self.cache
        known: dict[Given, Any] = {given: cache and cache.recall(asker, given) for given in inputs}
        if missing := [given for given, result in known.items() if result is None]:
            results = self.call(name, timeout, partial(read, missing), timed_out, asker)
            for given, result in dict(zip(missing, results, strict=True)).items():
                known[given] = result
                if cache:
                    cache.keep(asker, given, result)
        return [known[given] for given in inputs]

    def call(
        self,
        name: str,
        timeout: float | None,
        work: Callable[[], T],
        timed_out: TimedOut | None = None,
        asker: Hashable = None,
    ) -> T:
        """Give `work` its time, and report how it went. `asker` tells namesakes apart."""
        asker = asker or name
        if timed_out and asker in timed_out:
            raise TimeoutError("It timed out earlier in this call.")
        try:
            with self.monitor.provider(name):
                return within(timeout and time_left(timeout), work, self.hung[asker])
        except TimeoutError:
            if timed_out is not None:
                timed_out.add(asker)
            raise


def _cut_mark(config: Config) -> re.Pattern[str]:
    """A cut leaves half of a budget on each side. A mark nearer an end is the user's own "…"."""
    budgets = [each.budget for each in config._in_every_mode()]
    side = min(MAX_CHARACTERS, *(min(each.message, each.query) for each in budgets)) // 3
    return re.compile(rf"{GAP}(?<=.{{{side}}})(?=.{{{side}}})", re.DOTALL)
