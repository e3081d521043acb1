"""Text of any size, cut to a budget or checked for its script, in time that doesn't grow."""

import re

GAP = "\n…\n"
MAX_CHARACTERS = 8000  # of a message, as a router and its providers read it
SCORED_CHARACTERS = 1200  # of a message, where its wording or script is judged
_VISIBLE = re.compile(r"\S")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PUNCTUATION = ".,;:!?'\"()[]{}*_`…“”‘’«»¿¡。、，：；！？「」（）،؟।"
_STRIDE = 4096
_LETTER = re.compile(r"[^\W\d_]")
LATIN = re.compile("[A-Za-zÀ-ÖØ-öø-\u024f\u1e00-\u1eff]")
# Well under half, because one CJK character says as much as several Latin letters.
_OTHER_SCRIPT_SHARE = 0.3


def clip(text: str, limit: int) -> str:
    """Strip the text and keep its start and end, since the question is often the last line."""
    if len(text) <= limit and text.isascii():
        return text.strip()
    # str.strip would copy all of a huge message.
    first = _VISIBLE.search(text)
    if first is None:
        return ""
    start, end = first.start(), len(text)
    while text[end - 1].isspace():
        stride = max(start, end - _STRIDE)
        end = stride + len(text[stride:end].rstrip())

    if end - start <= limit:
        kept = text[start:end]
    else:
        head = (limit - len(GAP)) // 2
        tail = limit - len(GAP) - head
        kept = text[start : start + head] + GAP + text[end - tail : end]
    # A lone surrogate can't be encoded, so tokenizers and HTTP clients would raise.
    return _SURROGATE.sub("\ufffd", kept)


def is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def trimmed(word: str) -> str:
    """Without the punctuation and Markdown round it. "C++", "C#" and "40%" stay whole."""
    return word.strip(_PUNCTUATION)


def in_another_script(message: str, known: re.Pattern[str]) -> bool:
    """Whether many of its letters are not `known`. A model tells languages apart only in those."""
    text = clip(message, SCORED_CHARACTERS)
    if text.isascii():
        return False
    letters = len(_LETTER.findall(text))
    return letters - len(known.findall(text)) > _OTHER_SCRIPT_SHARE * letters
