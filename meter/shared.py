"""What the page takes from the package: its settings, limits, patterns and word lists."""

import re
from typing import Any

from lag_router import Config, _text
from lag_router._config.ladder import LADDER, OTHERWISE
from lag_router._english import cues, small_talk
from lag_router._routing import conversation
from lag_router._scoring import tokens

# JavaScript's own \w, \d and \b know only ASCII, and its \s differs at the edges.
_WORD, _SPACE = r"[\p{L}\p{N}_]", r"[\p{White_Space}\x1c-\x1f]"
_ESCAPES = {
    r"\w": _WORD,
    r"\W": f"[^{_WORD}]",
    r"\s": _SPACE,
    r"\S": f"[^{_SPACE}]",
    r"\d": r"\p{Nd}",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\ ": " ",
}


def for_javascript(pattern: re.Pattern[str]) -> str:
    """The same pattern, to be compiled with the `v` flag."""
    pieces = re.findall(r"\\.|.", pattern.pattern, re.DOTALL)
    if pattern.flags & re.VERBOSE:
        pieces = [piece for piece in pieces if not piece.isspace()]
    return "".join(_ESCAPES.get(piece, piece) for piece in pieces)


def shared() -> dict[str, Any]:
    config = Config()
    if any(sigma.type != "MinMax" for _, sigma in config.sigma):
        raise SystemExit("The meter knows only the MinMax σ. Add the other to page/scorer.js.")
    patterns = {
        "space": re.compile(r"\s"),
        "invisible": conversation._INVISIBLE,
        "plainWord": re.compile(r"\w+|[👍🙏👋]"),
        "smallTalk": small_talk._PHRASE,
        "letter": _text._LETTER,
        "latin": _text._LATIN,
        "cueToken": cues._TOKEN,
    }
    return {
        "settings": {
            "sigma": config.sigma.model_dump(),
            "weights": config.weights.model_dump(),
            "tau": config.schedule(0),
            "clarifyAt": config.routing.clarify_at,
            "directBelow": config.routing.direct_below,
        },
        "ladder": [rung._asdict() | {"limit": config._limits()[rung.route]} for rung in LADDER],
        "otherwise": OTHERWISE,
        "limits": {
            "message": conversation.MAX_CHARACTERS,
            "smallTalk": small_talk.MAX_CHARACTERS,
            "scored": _text.SCORED_CHARACTERS,
            "headTokens": tokens.HEAD_TOKENS,
            "tailTokens": tokens.TAIL_TOKENS,
            "otherScriptShare": _text._OTHER_SCRIPT_SHARE,
            "depth": cues._MAX_DEPTH,
        },
        "gap": _text.GAP,
        "patterns": {name: for_javascript(pattern) for name, pattern in patterns.items()},
        "words": {
            "links": sorted(cues._LINKS),
            "comparisons": sorted(cues._COMPARISONS),
            "relatives": sorted(cues._RELATIVES),
            "pronouns": sorted(cues._PRONOUNS),
            "pointers": sorted(cues._POINTERS),
            "notNouns": sorted(cues._NOT_NOUNS),
            "names": sorted(cues._NAMES),
            "vague": sorted(cues._VAGUE),
        },
        "lookUps": cues._LOOK_UPS,
        "chances": cues._CHANCES,
    }
