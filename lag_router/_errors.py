"""A caller's mistake raises one of these. A fault at run time is flagged and logged instead."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

T = TypeVar("T")

# Frameworks pause and redirect their own runs by raising these. The core can't import them.
_CONTROL_FLOW = {"GraphBubbleUp", "WaitingForEvent", "WorkflowCancelledByUser"}


class LagRouterError(Exception):
    """Something that the caller can mend. The message says how."""


class InputError(LagRouterError, TypeError, ValueError):
    """An argument has the wrong type or an impossible value."""


class ConfigError(LagRouterError):
    """A setting is unknown or impossible, or the config file can't be read."""


class ModelError(LagRouterError):
    """The model's files are missing or damaged."""


class MissingExtraError(LagRouterError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs(remedy: str, *modules: str) -> Iterator[None]:
    """Turn a failed import of one of `modules` into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in modules:
            raise
        raise MissingExtraError(f"{error.name} is missing. {remedy}", name=error.name) from None


def needs_extra(extra: str, *modules: str) -> AbstractContextManager[None]:
    return needs(f'Install lag-router[{extra}]: in a clone, pip install ".[{extra}]"', *modules)


def raise_if_control_flow(error: Exception) -> None:
    if any(kind.__name__ in _CONTROL_FLOW for kind in type(error).__mro__):
        raise error


def as_list(items: Iterable[T], name: str) -> list[T]:
    """A str or a dict can be iterated too, but is never what the caller meant."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"{name} should be a list, not {type(items).__name__}.")
    return list(items)
