"""Logs, metrics and spans. None of them holds a user's text."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any

from lag_router._errors import needs_extra
from lag_router._forks import no_fork

logger = logging.getLogger("lag_router")

# Prometheus adds _total to a counter's name.
_COUNTERS = {
    "requests": ("Decisions made.", ()),
    "routes": ("Decisions by route and tier.", ("route", "tier")),
    "halts": ("Answers by why the work stopped.", ("halt",)),
    "shadow": ("The old router's choices against ours.", ("route", "lag_route")),
    "provider_errors": ("Calls to a provider that failed.", ("provider", "error_type")),
}
_HISTOGRAMS = {
    "request": ("The time for one decision.", ()),
    "provider": ("The time for one call to a provider.", ("provider",)),
}
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 2.5, 5, 10, 30)
_registering = threading.Lock()


def log_fallback(what: str, error: BaseException, instead: str, *, private: bool = False) -> None:
    """An exception's own message often quotes its input, so only DEBUG shows it.

    Where that input is `private`, and was not redacted, no level does.
    """
    logger.warning("%s failed with %s; %s.", what, type(error).__name__, instead)
    if not private:
        logger.debug("%s failed.", what, exc_info=error)


@dataclass(frozen=True)
class Monitor:
    """Reports to Prometheus's default registry and OpenTelemetry's global tracer."""

    metrics: bool = False
    spans: bool = False

    def __post_init__(self) -> None:
        with no_fork, _registering:  # also so that a missing extra raises here, not at a message
            if self.metrics:
                _instruments()
            if self.spans:
                _tracing()

    def count(self, name: str, *labels: str) -> None:
        if self.metrics:
            _labelled(name, labels).inc()

    def time(self, name: str, seconds: float, *labels: str) -> None:
        if self.metrics:
            _labelled(name, labels).observe(seconds)

    @contextmanager
    def span(self, name: str) -> Iterator[dict[str, Any]]:
        """Yield a dict, which becomes the span's attributes."""
        attributes: dict[str, Any] = {}
        # An exception's message may quote the text, so only its type is recorded.
        started = self.spans and _tracer().start_as_current_span(
            f"lag_router.{name}", record_exception=False, set_status_on_exception=False
        )
        with started or nullcontext() as span:
            try:
                yield attributes
            except Exception as error:
                attributes["error_type"] = type(error).__name__
                raise
            finally:
                if span is not None:
                    _describe(span, attributes)

    def past_span(self, name: str, started_ns: int, attributes: Mapping[str, Any]) -> None:
        """For work in a generator, where a current span would leak into the caller's code."""
        if self.spans:
            span = _tracer().start_span(f"lag_router.{name}", start_time=started_ns)
            _describe(span, attributes)
            span.end()

    @contextmanager
    def provider(self, name: str) -> Iterator[None]:
        started = perf_counter()
        try:
            with self.span("provider") as attributes:
                attributes["provider"] = name
                yield
        except Exception as error:
            self.count("provider_errors", name, type(error).__name__)
            raise
        finally:
            self.time("provider", perf_counter() - started, name)


def _describe(span: Any, attributes: Mapping[str, Any]) -> None:
    span.set_attributes({f"lag.{name}": value for name, value in attributes.items()})
    if "error_type" in attributes:
        span.set_status(_tracing().StatusCode.ERROR)


def _labelled(name: str, labels: tuple[str, ...]) -> Any:
    instrument = _instruments()[name]
    return instrument.labels(*labels) if labels else instrument


@cache
def _instruments() -> dict[str, Any]:
    with needs_extra("production", "prometheus_client"):
        from prometheus_client import Counter, Histogram
    counters = {name: Counter(f"lag_complexity_{name}", *each) for name, each in _COUNTERS.items()}
    return counters | {
        name: Histogram(f"lag_complexity_{name}_latency_seconds", *each, buckets=_BUCKETS)
        for name, each in _HISTOGRAMS.items()
    }


@cache
def _tracing() -> Any:
    with needs_extra("production", "opentelemetry"):
        import opentelemetry.trace
    return opentelemetry.trace


@cache
def _tracer() -> Any:
    return _tracing().get_tracer("lag_router")
