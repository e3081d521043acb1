"""Keys as the user wrote them: read in any letter case, and quoted in errors.

Names that the user made up keep their case.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from lag_router._errors import ConfigError


def respelt(value: Any, *annotations: Any) -> Any:
    kinds = [kind for annotation in annotations for kind in _kinds(annotation)]
    if isinstance(value, str):
        choices = (c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind))
        return next((c for c in choices if str(c).lower() == value.strip().lower()), value)
    if isinstance(value, list):
        return [respelt(item, *kinds) for item in value]
    if not isinstance(value, dict):
        return value
    if named := [get_args(kind) for kind in kinds if get_origin(kind) in (dict, Mapping)]:
        keys, items = zip(*named, strict=True)
        return {respelt(key, *keys): respelt(item, *items) for key, item in value.items()}
    if not (fields := _fields(kinds)):
        return value
    # Keys that stand directly under [sigma] belong to the sections inside it.
    inner = _fields([k for each in fields.values() for field in each for k in _kinds(field)])
    table = {}
    for key, item in value.items():
        name = key.strip().lower()
        known = fields.get(name) or inner.get(name)
        if name in table:
            raise ConfigError(f"{key} is given twice, in different letter cases")
        table[name if known else key] = respelt(item, *known or ())
    return table


def _kinds(annotation: Any) -> Iterator[Any]:
    """What may stand here, or in a list that stands here."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (None, Literal, dict, Mapping):
        yield annotation
    else:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _kinds(argument)


def _fields(kinds: list[Any]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for kind in kinds:
        if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            for name, field in kind.model_fields.items():
                fields.setdefault(field.alias or name, []).append(field.annotation)
    return fields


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
