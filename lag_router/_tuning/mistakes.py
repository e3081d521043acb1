"""A fair sample of the mistakes: some of each kind, and the dangerous kinds first."""

import random
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from lag_router._routing.conversation import Conversation
from lag_router._text import clip
from lag_router._traffic.rows import Row
from lag_router._tuning import metrics
from lag_router._types import SEARCHING, Decision

Mistake = dict[str, Any]
Kind = tuple[str, str]  # the label, and the route that was chosen

_SHOWN = 20
_QUOTED, _TURNS, _QUOTED_OF_A_TURN = 500, 4, 300


def mistake(row: Row, decision: Decision, route: str) -> Mistake:
    turns = (t for t in Conversation.read("", row.history).history if t.role != "system" and t.text)
    history = [{"role": t.role, "content": clip(t.text, _QUOTED_OF_A_TURN)} for t in turns]
    said = {"message": clip(row.text, _QUOTED), "history": history[-_TURNS:], "label": row.route}
    return said | decision._without_text() | {"route": route}


def kind_of(mistake: Mistake) -> Kind:
    return mistake["label"], mistake["route"]


def fair_sample(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """Each kind in turn gives one more, drawn at random, until there are enough."""
    kinds: defaultdict[Kind, dict[str, Mistake]] = defaultdict(dict)
    for each in mistakes:
        kinds[kind_of(each)].setdefault(repr((each["message"], each["history"])), each)
    chance = random.Random(0)
    order = sorted(kinds, key=lambda kind: (*_danger(kind), len(kinds[kind])), reverse=True)
    drawn = [chance.sample([*kinds[k].values()], min(len(kinds[k]), _SHOWN)) for k in order]
    by_turns = [each for turn in zip_longest(*drawn) for each in turn if each]
    return sorted(by_turns[: max(_SHOWN, len(kinds))], key=lambda each: order.index(kind_of(each)))


def harm(kind: Kind) -> str:
    label, route = kind
    if route == "direct" and label in SEARCHING:
        return "It is answered with no search, so the answer may be invented."
    if route == "clarify":
        return "The person is asked a needless question."
    if label == "clarify":
        return "It is unclear, and the answer has to guess what was meant."
    if route not in metrics.COSTS or label not in metrics.COSTS:
        return "It goes to the wrong part of your application."
    if label == "decompose":
        return "One search may miss part of the answer."
    return "It is searched for more than it needs, which costs time and tokens."


def _danger(kind: Kind) -> tuple[float, bool, bool]:
    label, route = kind
    is_waste = label in ("direct", "retrieve") and route in SEARCHING
    return metrics.COSTS.get(route, metrics.OWN_ROUTE_COST), not is_waste, label in SEARCHING
