"""Fitting history and passages into a number of characters."""

from collections.abc import Sequence
from itertools import pairwise

from lag_router._routing.conversation import Turn
from lag_router._text import clip

# Below this a passage says too little to be worth showing.
_MIN_SHARE = 400
_OVERHEAD = 8  # a passage's number and the blank line after it


def fit_history(history: Sequence[Turn], limit: int) -> list[Turn]:
    """Keep the latest turns of the dialogue. One turn takes half the room at most."""
    kept: list[Turn] = []
    room = limit
    for before, turn in reversed(list(pairwise([Turn("system", ""), *history]))):
        confirms = turn.role == "assistant" and before.is_only_a_command
        if turn.role != "system" and turn.text and not (turn.is_only_a_command or confirms):
            # A provider takes the tool role only beside the call that it answers.
            is_tool = turn.role == "tool"
            text = clip(f"A tool returned: {turn.text}" if is_tool else turn.text, limit // 2)
            room -= len(text)
            if room < 0:
                break
            kept.append(Turn("user" if is_tool else turn.role, text))
    return kept[::-1]


def fit_passages(texts: Sequence[str], limit: int) -> list[str]:
    """Short passages stay whole and long ones share the rest. If need be, the last are dropped."""
    room, count = limit, 0
    for text in texts:
        room -= min(len(text), _MIN_SHARE) + _OVERHEAD
        if room < 0 and count:
            break
        count += 1

    fitted, room = list(texts[:count]), limit - count * _OVERHEAD
    for done, position in enumerate(sorted(range(count), key=lambda at: len(texts[at]))):
        fitted[position] = clip(texts[position], room // (count - done))
        room -= len(fitted[position])
    return fitted
