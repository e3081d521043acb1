"""What the fast model reads in place of tokens: hashed words, pairs, endings, frames and cues."""

import re
from collections import Counter
from itertools import groupby, pairwise
from zlib import crc32

from lag_router._english.cues import find_cues
from lag_router._scoring.tokens import Tokens
from lag_router._text import clip

BUCKETS = 2**16
_MAX_CHARACTERS = 500
_WORD = re.compile(r"\w+|[^\w ]")
_NUMBER = re.compile(r"\d+")
# With every other word blanked out, these leave a frame that is the same whatever the topic.
_GRAMMAR = frozenset(
    """
    a an the this that these those it its they them their he she his her i me my we our you your
    what which who whose when where why how is are was were be do does did has have had can should
    will would not of to in on at for from with by about into as and or but if than vs also both
    each more most same other please s t 0 ' " , . : ? !
    """.split()  # noqa: SIM905
) | {"\n"}


class NGrams:
    def encode(self, text: str) -> Tokens:
        text = clip(text, _MAX_CHARACTERS)
        # Python's own hash differs from one process to the next. Zero is training's padding.
        ids = [crc32(piece.encode()) % (BUCKETS - 1) + 1 for piece in _pieces(text)]
        return Tokens(ids, len(text) >= _MAX_CHARACTERS)

    def pieces(self, text: str) -> tuple[str, ...]:
        return _pieces(clip(text, _MAX_CHARACTERS))


def _pieces(clipped: str) -> tuple[str, ...]:
    text = clipped.rstrip("?!. ")
    words = _WORD.findall(_NUMBER.sub("0", text.lower()))
    cues = Counter(cue.kind for cue in find_cues(text))
    blanked = [word if word in _GRAMMAR else "_" for word in words]
    frame = ["<start>", *(word for word, _ in groupby(blanked)), "<end>"]
    return (
        f"<length {len(words).bit_length()}>",
        f"<grammar {sum(map(str.isalpha, blanked)).bit_length()} of {len(words).bit_length()}>",
        *map("|".join, zip(frame, frame[1:], frame[2:], strict=False)),
        *words,
        *map(" ".join, pairwise(["<start>", *words, "<end>"])),
        *(f"-{word[-3:]}" for word in words if len(word) > 4),
        *(f"<{kind} {min(count, 3)}>" for kind, count in cues.items()),
    )
