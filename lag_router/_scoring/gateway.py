"""The way from a router to its providers: redaction, then the cache, then a watched call."""

import hashlib
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from typing import Any, TypeVar

from lag_router._config import Config
from lag_router._errors import InputError, needs_extra
from lag_router._telemetry import Monitor, log_fallback
from lag_router._text import GAP
from lag_router._threads import within

T = TypeVar("T")
Redactor = Callable[[str], str]

# A call that times out keeps its thread, so a provider that hangs could otherwise use them all up.
_MAX_OPEN_CALLS = 256
# Where a long text was cut, half of a secret may be left, and a redactor would not know it.
_BESIDE_A_CUT = 200


class OverloadedError(RuntimeError):
    """Too many calls to one provider have not returned."""


class Gateway:
    def __init__(self, config: Config, redact: Redactor | None = None) -> None:
        if redact is not None and (not callable(redact) or inspect.iscoroutinefunction(redact)):
            raise InputError("redact= takes a plain function from a str to a str.")
        self.monitor = Monitor(config.telemetry.metrics, config.telemetry.spans)
        self.redacts = redact is not None
        self.caches = config.cache.size is not None
        self.reports = self.monitor.metrics or self.monitor.spans
        self._config, self._redact = config, redact
        self._open: Counter[str] = Counter()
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
        if self._redact is None:
            return text
        try:
            safe = self._redact(text)
            if not isinstance(safe, str):
                raise TypeError
        except Exception as error:
            log_fallback("The redactor", error, "no provider gets the text", private=True)
            self.monitor.count("provider_errors", "redactor", type(error).__name__)
            return None
        *before, last = safe.split(GAP)
        if not before:
            return safe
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
        asker: Hashable = None,
    ) -> list[Any]:
        """One call for all the texts whose results are not in the cache."""
        asker = asker or name
        known = {text: self.recall(asker, text) for text in texts}
        if missing := [text for text, result in known.items() if result is None]:
            with self.monitor.provider(name):
                results = dict(zip(missing, read(missing), strict=True))
            known |= {text: self.keep(asker, text, result) for text, result in results.items()}
        return [known[text] for text in texts]

    def call(self, name: str, timeout: float | None, work: Callable[[], T]) -> T:
        """Give `work` its time, and report how it went. It checks its own result."""

        def counted() -> T:
            try:
                return work()
            finally:
                with self._lock:
                    self._open[name] -= 1

        with self.monitor.provider(name):
            with self._lock:
                if self._open[name] >= _MAX_OPEN_CALLS:
                    raise OverloadedError
                self._open[name] += 1
            result: T = within(timeout, counted)
            return result


def name_of(provider: Any) -> str:
    """What a metric and a span call it."""
    return getattr(provider, "__name__", type(provider).__name__)


def _key(asker: Hashable, text: str) -> Hashable:
    return asker, hashlib.sha256(text.encode(errors="surrogatepass")).digest()
