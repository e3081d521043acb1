"""Validation errors, put in terms of the keys that the user wrote."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError


def describe(error: ValidationError, given: Mapping[str, Any]) -> str:
    problems = (_problem(detail, given) for detail in error.errors())
    return f"Bad settings: {'; '.join(dict.fromkeys(problems))}. See docs/settings.md."


def _problem(detail: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    key = _key(detail["loc"], given, missing=detail["type"] == "missing")
    match detail["type"]:
        case "extra_forbidden":
            return f"{key} is not a setting, so remove it or check its spelling"
        case "missing":
            return f"{key} is required"
        case "union_tag_invalid":
            return f"{key}.type should be one of {detail['ctx']['expected_tags']}"
        case "model_type" | "model_attributes_type":
            return f"{key} should be a table of settings, not {detail['input']!r:.60}"
    should = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(detail["input"], Mapping):
        return f"in {key}, {should}"
    return f"{key} {should} (got {detail['input']!r:.60})"


def _key(location: tuple[str | int, ...], given: Any, *, missing: bool) -> str:
    """Pydantic's location also has steps that the user never wrote, such as a union's tag."""
    written = []
    for step in location:
        if isinstance(given, Mapping) and step in given:
            written.append(step)
            given = given[step]
    return ".".join(map(str, [*written, location[-1]] if missing else written))
