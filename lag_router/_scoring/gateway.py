"""The way from a router to its providers: redaction, then the cache, then a watched call."""

import hashlib
import inspect
import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any, TypeVar

from lag_router._config import Config
from lag_router._errors import InputError, needs_extra
from lag_router._telemetry import Monitor, log_fallback
from lag_router._text import GAP, MAX_CHARACTERS
from lag_router._threads import on_thread

T = TypeVar("T")
Redactor = Callable[[str], str]
# The providers that have timed out in one call to a router, so that it waits for each only once.
TimedOut = set[Hashable]

# A call that times out keeps its thread, so a provider that hangs could otherwise use them all up.
_MAX_HUNG_CALLS = 256
# Where a long text was cut, half of a secret may be left, and a redactor would not know it.
_BESIDE_A_CUT = 200


class OverloadedError(RuntimeError):
    """Too many calls to one provider have timed out, and still not returned."""


class Gateway:
    def __init__(self, config: Config, redact: Redactor | None = None) -> None:
        if redact is not None and (not callable(redact) or inspect.iscoroutinefunction(redact)):
            raise InputError("redact= takes a plain function from a str to a str.")
        self.monitor = Monitor(config.telemetry.metrics, config.telemetry.spans)
        self.redacts = redact is not None
        self.caches = config.cache.size is not None
        self.reports = self.monitor.metrics or self.monitor.spans
        self._config, self._redact = config, redact
        self._cut = _cut_mark(config) if self.redacts else None
        self._hung: Counter[Hashable] = Counter()
        self._lock = threading.Lock()
        if config.cache.size:
            with needs_extra("production", "cachetools"):
                from cachetools import TTLCache
            self._cache: MutableMapping[Hashable, Any] = TTLCache(
                config.cache.size, config.cache.ttl
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Gateway, (self._config, self._redact)

    def redacted(self, text: str) -> str | None:
        """The text as providers may see it, or None if they may not."""
        if self._redact is None or self._cut is None:
            return text
        try:
            # Piece by piece, since a redactor may not keep the mark of a cut.
            *before, last = pieces = [self._redact(piece) for piece in self._cut.split(text)]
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

    def recall(self, asker: Hashable, text: str) -> Any:
        if not self.caches:
            return None
        key = _key(asker, text)
        with self._lock:
            return self._cache.get(key)

    def keep(self, asker: Hashable, text: str, result: T) -> T:
        if self.caches:
            key = _key(asker, text)
            with self._lock:
                self._cache[key] = result
        return result

    def each(
        self,
        name: str,
        texts: Sequence[str],
        read: Callable[[list[str]], Any],
        timeout: float | None = None,
        asker: Hashable = None,
    ) -> list[Any]:
        """One call for all the texts whose results are not in the cache."""
        asker = asker or name
        known = {text: self.recall(asker, text) for text in texts}
        if missing := [text for text, result in known.items() if result is None]:
            results = dict(
                zip(missing, self.call(name, timeout, partial(read, missing)), strict=True)
            )
            known |= {text: self.keep(asker, text, result) for text, result in results.items()}
        return [known[text] for text in texts]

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
                return work() if timeout is None else self._within(timeout, work, asker)
        except TimeoutError:
            if timed_out is not None:
                timed_out.add(asker)
            raise

    def _within(self, timeout: float, work: Callable[[], T], asker: Hashable) -> T:
        if self._hung[asker] >= _MAX_HUNG_CALLS:
            raise OverloadedError
        future = on_thread(work)
        if wait([future], timeout).done:
            return future.result()
        self._count_hung(asker, 1)
        future.add_done_callback(lambda _: self._count_hung(asker, -1))
        raise TimeoutError(f"No reply within {timeout} s.")

    def _count_hung(self, asker: Hashable, change: int) -> None:
        with self._lock:
            self._hung[asker] += change


def name_of(provider: Any) -> str:
    """What a metric and a span call it."""
    return getattr(provider, "__name__", type(provider).__name__)


def _cut_mark(config: Config) -> re.Pattern[str]:
    """A cut leaves half of a budget on each side. A mark nearer an end is the user's own "…"."""
    budgets = [each.budget for each in config._in_every_mode()]
    side = min(MAX_CHARACTERS, *(min(each.message, each.query) for each in budgets)) // 3
    return re.compile(rf"{GAP}(?<=.{{{side}}})(?=.{{{side}}})", re.DOTALL)


def _key(asker: Hashable, text: str) -> Hashable:
    return asker, hashlib.sha256(text.encode(errors="surrogatepass")).digest()
