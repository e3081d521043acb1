"""The old router decides, and both choices go to a file of JSON Lines."""

import errno
import inspect
import json
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from time import perf_counter
from typing import Any

from lag_router._calls import awaited
from lag_router._config.operations import Rollout
from lag_router._errors import ConfigError, InputError
from lag_router._locks import ON_WINDOWS, locked
from lag_router._own_routes.route import Route
from lag_router._routing.conversation import Conversation
from lag_router._scoring.gateway import Gateway
from lag_router._sources.source import Source
from lag_router._telemetry import log_fallback, logger
from lag_router._types import ROUTES, SEARCHING, Content, Decision, History, OldChoice

OldRouter = Callable[[Content, History], Any]

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Shadow:
    def __init__(self, old_router: OldRouter | None, rollout: Rollout, gateway: Gateway) -> None:
        if old_router is None or not _takes_two_arguments(old_router):
            raise InputError(
                'rollout.state = "shadow" needs Router(old_router=...), a function from a message '
                "and its history to a route. If a selector= makes the choices, it is never called, "
                "so `lambda message, history: 'retrieve'` will do."
            )
        assert rollout.file
        self._old_router, self._gateway = old_router, gateway
        self._path, self._limit = rollout.file.absolute(), rollout.megabytes * 1e6
        self._is_full = False
        try:
            self._append(b"")
        except OSError as error:
            raise ConfigError(
                f"Can't write to {self._path}: {error.strerror}. Change rollout.file."
            ) from None

    def ask(
        self, conversation: Conversation, routes: Collection[str], sources: Collection[str]
    ) -> OldChoice:
        """`routes` are the application's own."""
        started = perf_counter()
        said = awaited(self._old_router(*conversation.as_given))
        if choice := _choice_in(said, [*ROUTES, *routes], sources):
            return choice._replace(seconds=perf_counter() - started)
        where = f" For a search it may name the source: {', '.join(sources):.300}." * bool(sources)
        raise InputError(
            f"old_router should return one of {', '.join([*ROUTES, *routes])}. Map its own labels "
            f"to those.{where}"
        )

    def record(
        self, conversation: Conversation, theirs: OldChoice, ours: Callable[[], Decision]
    ) -> None:
        """No fault of ours can change or lose the old router's choice."""
        try:
            started = perf_counter()
            decision = ours()
            self._record(conversation, theirs, decision, perf_counter() - started)
        except Exception as error:
            private = self._gateway.redacts
            log_fallback("The shadow", error, "the message is not recorded", private=private)

    def _record(
        self, conversation: Conversation, theirs: OldChoice, ours: Decision, seconds: float
    ) -> None:
        self._gateway.monitor.count("shadow", theirs.route, ours.route)
        turns = [turn for turn in conversation.history if turn.role != "system" and turn.text]
        safe = self._gateway.all_redacted([conversation.text, *(turn.text for turn in turns)])
        if safe is None or not safe[0]:
            return
        history = [{"role": t.role, "content": s} for t, s in zip(turns, safe[1:], strict=True)]
        row = {
            "version": 1,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "text": safe[0],
            **({"history": history} if history else {}),
            "route": theirs.route,
            **({"source": theirs.source} if theirs.source else {}),
            "lag_route": ours.route,
            **({"lag_source": ours.source} if ours.source else {}),
            "lag_tier": ours.tier,
            "lag_load": round(ours.complexity.total, 4),
            "lag_flags": ours.flags,
            "old_ms": round(1000 * theirs.seconds, 3),
            "lag_ms": round(1000 * seconds, 3),
        }
        self._append(json.dumps(row).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        """One write, so that threads and processes can share the file. It may be rotated."""
        # Windows appends in two steps, between which another writer may come.
        with locked(self._path.parent) if ON_WINDOWS else nullcontext():
            descriptor = os.open(self._path, _APPEND, 0o600)
            try:
                size = os.fstat(descriptor).st_size
                was_full, self._is_full = self._is_full, size >= self._limit
                if self._is_full and not was_full:
                    logger.warning("%s is full. Move it, or raise rollout.megabytes.", self._path)
                if line and not self._is_full:
                    line = b"\n" + line if size and self._ends_torn(size) else line
                    if os.write(descriptor, line) < len(line):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            finally:
                os.close(descriptor)

    def _ends_torn(self, size: int) -> bool:
        """A full disk cuts a row short, and the next one must not join it."""
        with suppress(OSError), self._path.open("rb") as file:  # we may only be allowed to write
            file.seek(size - 1)
            return file.read(1) not in (b"\n", b"")
        return False


def _choice_in(said: Any, routes: Collection[str], sources: Collection[str]) -> OldChoice | None:
    """It may give a route, a source, or both: as a pair, or as a Decision or its dict does."""
    if isinstance(said, Decision):
        said = said.to_dict()
    if isinstance(said, Mapping):
        said = said.get("route", "retrieve"), said.get("source")
    is_pair = isinstance(said, tuple | list) and len(said) == 2
    route, source = map(_name, said if is_pair else (said, None))
    if route is not None and route not in routes and route in sources:
        return OldChoice("retrieve", route)
    if route is None or route not in routes:
        return None
    if source is None or route not in SEARCHING:
        return OldChoice(route)
    return OldChoice(route, source) if source in sources or not sources else None


def _name(said: Any) -> str | None:
    """A plain str, even for a member of an enum. A Route or a Source gives its own."""
    name = said.name if isinstance(said, Route | Source) else said
    return str.__str__(name) if isinstance(name, str) else None


def _takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind("message", "history")
    except TypeError:
        return False
    except ValueError:  # a built-in may not say
        pass
    return True
