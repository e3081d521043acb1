"""`tiers.difficult_from`, set so that a share of the messages gets the capable model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lag_router._errors import InputError
from lag_router._routing.conversation import Conversation
from lag_router._routing.engine import Engine
from lag_router._scoring.vectors import Array
from lag_router._traffic.rows import Row
from lag_router._tuning.trials import batches, folds
from lag_router._types import Decision

_ALWAYS, _NEVER = np.inf, -np.inf


class TierBudget(NamedTuple):
    difficult_from: float
    before: float  # the share of messages that get the capable model
    after: float  # on held-out rows


def fit_difficult_from(
    old: Engine, new: Engine, rows: Sequence[Row], budget: float, spend: bool
) -> TierBudget:
    """`new` has the thresholds that were just fitted, since a message's route bears on its tier."""
    present = old.config.tiers.difficult_from
    levels = _levels(new, rows)
    before = float(np.mean((levels if new is old else _levels(old, rows)) >= present))

    def fitted(levels: Array) -> float:
        lowest = _lowest_within(levels, budget)
        is_within = np.mean(levels >= present) <= budget
        return present if is_within and not spend else lowest

    held_out = sum(np.sum(levels[held] >= fitted(levels[known])) for known, held in folds(rows))
    result = TierBudget(fitted(levels), before, float(held_out / len(rows)))
    if remark := _remark(levels, result, budget, spend):
        warnings.warn(remark, stacklevel=3)
    return result


def _levels(engine: Engine, rows: Sequence[Row]) -> Array:
    """For each row, the highest setting under which it still gets the capable model."""
    engine = replace(engine, arbiter=None)
    levels, has_difficulty = [], False
    for batch in batches(rows):
        conversations = [Conversation.read(row.text, row.history) for row in batch]
        scored = engine.prescored(conversations)
        lavish, thrifty = (
            scored.with_settings(tiers={"difficult_from": setting}).decide(conversations, None)
            for setting in (0.0, 1.0)
        )
        for (most, _), (least, _) in zip(lavish, thrifty, strict=True):
            has_difficulty |= most.difficulty is not None
            level = most.difficulty if _is_capable(most, engine) else _NEVER
            levels.append(_ALWAYS if _is_capable(least, engine) else level)
    if not has_difficulty:
        raise InputError(
            "The model gave none of these messages a difficulty, so the share of the capable model "
            "can't be set. Use a model that gives one (see decision.difficulty), or limit the "
            "messages that need several searches, as in --budget decompose=15%."
        )
    return np.array(levels)


def _is_capable(decision: Decision, engine: Engine) -> bool:
    tiers = engine.config_for(decision.mode).tiers
    return bool(getattr(tiers, decision.tier).model == engine.config.tiers.complex.model)


def _lowest_within(levels: Array, budget: float) -> float:
    """Midway between the last row that the budget has room for and the first that it hasn't."""
    room = int(budget * len(levels) + 1e-9)
    left_out = np.append(np.sort(levels)[::-1], _NEVER)[room]
    if np.isinf(left_out):
        return float(left_out == _ALWAYS)
    return float((left_out + levels[levels > left_out].min(initial=1.0)) / 2)


def _remark(levels: Array, result: TierBudget, budget: float, spend: bool) -> str | None:
    least, most = np.mean(levels == _ALWAYS), np.mean(levels > _NEVER)
    share = np.mean(levels >= result.difficult_from)
    if least > budget:
        return (
            f"capable={budget:.1%} can't be reached: {least:.1%} of the messages get the capable "
            "model whatever their difficulty, by their route, a mode or a setting. No other "
            "message now gets it, however hard. Raise this budget, or add one for decompose."
        )
    if spend and most < budget:
        return (
            f"capable={budget:.1%} can't be reached: difficulty can give the capable model to at "
            f"most {most:.1%} of the messages, up from {result.before:.1%}, which raises the bill. "
            "The rest are small talk, questions back and the like."
        )
    if share > result.before:
        return (
            f"These settings spend more: {share:.1%} of the messages get the capable model, up "
            f"from {result.before:.1%}. That raises the bill."
        )
    if not spend and share == result.before < budget - 1 / len(levels):
        return (
            f"Only {share:.1%} of the messages get the capable model, which is within its budget "
            "already. Add --spend to fill the budget."
        )
    return None
