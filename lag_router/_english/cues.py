"""Depth and ambiguity from wording alone: the cues in a trace, and the model's stand-in.

Every cue is one whole word or mark, so adding a word can never break up an existing cue.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from lag_router._text import SCORED_CHARACTERS, clip


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LINKS = _words("and or also then after before because while whereas although unless plus")
_COMPARISONS = _words("""
    compare compared comparing comparison contrast versus vs than differ differs difference
    differences both respectively
""")
_RELATIVES = _words("that which who whom whose where")
_PRONOUNS = _words("it its they them their theirs he him his she her hers")
_POINTERS = _words("this that these those")
# After "this", any of these shows that no noun follows: "this manual" is not loose.
_NOT_NOUNS = (
    _words("""
        one ones is are was were be do does did mean means work works a an the to for in on with
        about again please . , ? ! ; :
    """)
    | {""}
    | _LINKS
    | _PRONOUNS
    | _POINTERS
)
_NAMES = _words("""
    amazon apollo apple atlas cambridge columbia congo corona delta georgia jaguar java jordan
    lincoln mars mercury mustang oracle orion phoenix portland puma python ruby saturn shell
    springfield swift titan venus victoria washington
""")
_VAGUE = _words("thing things stuff something somehow somewhere someone whatever etc usual other")

# What one cue adds: look-ups to depth, and a chance of being unclear to ambiguity.
_LOOK_UPS = {
    "clause_link": 0.25,
    "comparison": 0.8,
    "of_chain": 0.35,
    "relative_clause": 0.35,
    "list": 0.25,
}
_CHANCES = {"loose_pronoun": 0.4, "ambiguous_name": 0.3, "vague_word": 0.2}
_MAX_DEPTH = 4.0  # the model's own ceiling

# "What's" is one word here, so that only a real possessive counts toward a chain.
_TOKEN = re.compile(r"\b(?:what|who|where|when|how|there|here|let)'s\b|'s\b|\w+(?:-\w+)*|[.,?!;:]")
_CONTINUES = re.compile(r"(?:and|but|or|so|also|same|(?:what|how) about)\b", re.IGNORECASE)


class Cue(NamedTuple):
    kind: str
    text: str


def find_cues(message: str) -> tuple[Cue, ...]:
    text = clip(message, SCORED_CHARACTERS).lower().replace("’", "'")
    return tuple(_cues(_TOKEN.findall(text)))


def _cues(tokens: list[str]) -> Iterator[Cue]:
    seen = set()
    opens_sentence = True
    for token, following in pairwise([*tokens, ""]):
        if token in _LINKS:
            yield Cue("clause_link", token)
        elif token in _COMPARISONS:
            yield Cue("comparison", token)
        elif token in _PRONOUNS or (token in _POINTERS and following in _NOT_NOUNS):
            yield Cue("loose_pronoun", token)
        elif token in _NAMES:
            yield Cue("ambiguous_name", token)
        elif token in _VAGUE:
            yield Cue("vague_word", token)
        if token in _RELATIVES and not opens_sentence:
            yield Cue("relative_clause", token)

        # One "of" or one comma is ordinary. The second makes a chain, or a list.
        kind = "of_chain" if token in {"of", "'s"} else "list" if token in {",", ";", "?"} else None
        if kind and kind in seen:
            yield Cue(kind, token)
        seen.add(kind)
        opens_sentence = token in {".", "?", "!"}


def has_loose_pronoun(message: str) -> bool:
    return any(cue.kind == "loose_pronoun" for cue in find_cues(message))


def seems_to_continue(message: str) -> bool:
    """As "and in Germany?" and "who runs it?" do."""
    return bool(_CONTINUES.match(message)) or has_loose_pronoun(message)


def heuristic_depth(message: str) -> float:
    """Guess the look-ups needed: at least one, since cues can't show that none is."""
    return min(1 + sum(_LOOK_UPS.get(cue.kind, 0) for cue in find_cues(message)), _MAX_DEPTH)


def heuristic_ambiguity(message: str) -> float:
    """Guess the chance that the message is unclear, taking its cues as independent."""
    return 1.0 - math.prod(1 - _CHANCES.get(cue.kind, 0) for cue in find_cues(message))
