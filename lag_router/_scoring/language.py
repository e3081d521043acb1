"""The model knows English. Its own head spots other languages in the Latin script."""

import re

from lag_router._text import SCORED_CHARACTERS, clip

_LETTER = re.compile(r"[^\W\d_]")
_LATIN = re.compile("[A-Za-zÀ-ÖØ-öø-\u024f\u1e00-\u1eff]")
# Well under half, because one CJK character says as much as several Latin letters.
_OTHER_SCRIPT_SHARE = 0.3


def in_another_script(message: str) -> bool:
    text = clip(message, SCORED_CHARACTERS)
    if text.isascii():
        return False
    letters = len(_LETTER.findall(text))
    return letters - len(_LATIN.findall(text)) > _OTHER_SCRIPT_SHARE * letters
