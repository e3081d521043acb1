"""Which of an application's models a tier gets."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._types import TIERS, Tier


def own_key(keys: Collection[str], tier: Tier, config: Config) -> str | None:
    """A model is given under its tier's name, or under the name that the config gives the tier."""
    return next((k for k in (tier, getattr(config.tiers, tier).model) if k in keys), None)


def nearest_key(keys: Collection[str], tier: Tier, config: Config) -> str:
    """A tier with no model takes the nearest above it, or else the nearest below."""
    at = TIERS.index(tier)
    by_nearness = (own_key(keys, each, config) for each in (*TIERS[at:], *TIERS[:at][::-1]))
    return next(filter(None, by_nearness), next(iter(keys)))


def known_keys(config: Config) -> list[str]:
    overlays = [overlay.get("tiers", {}) for overlay in config.modes.values()]
    tables = [config.tiers.model_dump(), *overlays]
    named = (table.get(tier, {}).get("model") for table in tables for tier in TIERS)
    return list(dict.fromkeys([*filter(None, named), *TIERS]))


def check_keys(name: str, models: Mapping[Any, Any], config: Config) -> None:
    known = known_keys(config)
    if not models or not set(models) <= set(known):
        raise InputError(f"{name}= takes one model, or a dict with keys among {', '.join(known)}.")


def for_each(models: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert one model, or each of a dict of them."""
    if isinstance(models, Mapping):
        return {key: convert(model) for key, model in models.items()}
    return None if models is None else convert(models)
