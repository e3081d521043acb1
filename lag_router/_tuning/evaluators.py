"""Evaluators for `langsmith.evaluate`, which fills in their arguments by name."""

from collections.abc import Mapping
from typing import Any

from lag_router._traffic.rows import LABEL_NAMES, NOTHING, plain
from lag_router._types import ROUTES

Fields = Mapping[str, Any] | None


def route_evaluator(outputs: Fields, reference_outputs: Fields) -> dict[str, Any]:
    """Scores 1 where the route taken is the example's `route` or `label`."""
    wanted = _reference(reference_outputs, LABEL_NAMES)
    found = _found(outputs, "route")
    return _feedback("route", found and plain(found), wanted)


def halt_evaluator(outputs: Fields, reference_outputs: Fields) -> dict[str, Any]:
    """Scores 1 where the halt is the example's `halt`, or "done" if it names none."""
    wanted = _reference(reference_outputs, ("halt",)) or "done"
    return _feedback("halt", _found(outputs, "halt"), wanted)


def _feedback(key: str, found: str | None, wanted: str | None) -> dict[str, Any]:
    """A target that crashed scores 0, since no score at all would flatter the average."""
    if not wanted:
        return {"key": key, "score": None, "comment": f"The example has no {key}."}
    got = found or f"an output with no {key}"
    return {"key": key, "score": int(found == wanted), "comment": f"Wanted {wanted}, got {got}."}


def _reference(fields: Fields, names: tuple[str, ...]) -> str | None:
    given = (plain(value) for name, value in (fields or {}).items() if plain(name) in names)
    return next((value for value in given if value not in NOTHING), None)


def _found(output: Any, name: str) -> str | None:
    """In a Decision, an Answer, their dicts, a framework's output, or a bare route."""
    for key in (name, "decision", "metadata", "output"):
        value = output.get(key) if isinstance(output, Mapping) else getattr(output, key, None)
        if isinstance(value, str):
            if key == name or (key == "output" and name == "route" and value in ROUTES):
                return value
        elif value is not None and (inner := _found(value, name)):
            return inner
    return None
