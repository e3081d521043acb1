"""Takes a reasoning model's thinking out of its reply, whether that comes whole or in pieces."""

import re

_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think")
_CLOSER_OF = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final",
    "<|channel|>commentary": "<|channel|>final",
}
# What gpt-oss puts round each channel. It says nothing, and the first of them ends a thought.
_FRAMING = ("<|end|>", "<|start|>assistant", "<|message|>", "<|return|>")
_MARKS = (*_CLOSER_OF, *_CLOSER_OF.values(), *_FRAMING)
_MARK = re.compile(f"({'|'.join(map(re.escape, _MARKS))})", re.IGNORECASE | re.ASCII)
_HALF_MARKS = {mark[:end] for mark in _MARKS for end in range(1, len(mark))}
_LONGEST = max(map(len, _MARKS))


def without_thinking(reply: str) -> str:
    return ThinkingFilter().feed(reply, is_last=True) if _MARK.search(reply) else reply


class ThinkingFilter:
    """Is fed a reply's pieces, and gives back what may be shown.

    A mark between backticks is text, and so is one that opens in mid-line and is never closed.
    """

    def __init__(self) -> None:
        self._undecided = ""  # it may be the start of a mark
        self._closer: str | None = None  # of the thought that is open
        self._thought: list[str] = []
        self._ready: list[str] = []
        self._last = ""  # the latest character of text
        self._in_code = False
        self._has_shown = False

    def feed(self, piece: str, *, is_last: bool = False) -> str:
        *parts, tail = _MARK.split(self._undecided + piece)
        settled = len(tail) if is_last else _before_half_mark(tail)
        self._undecided = tail[settled:]
        for text, mark in zip(parts[::2], parts[1::2], strict=True):
            self._take_text(text)
            self._take_mark(mark)
        self._take_text(tail[:settled])
        if is_last and self._closer and self._last not in ("", "\n"):
            self._ready += self._thought

        shown, self._ready = "".join(self._ready), []
        self._has_shown |= bool(shown)
        return shown

    def _take_text(self, text: str) -> None:
        if self._closer:
            self._thought.append(text)
        elif text := text if self._last else text.lstrip():
            self._ready.append(text)
            self._last = text[-1]
            self._in_code ^= text.count("`") % 2 == 1

    def _take_mark(self, written: str) -> None:
        mark = written.lower()
        if self._closer and mark in (self._closer, _FRAMING[0]):
            self._closer = None
        elif self._closer or self._in_code:
            self._take_text(written)
        elif mark in _CLOSER_OF:
            self._closer, self._thought = _CLOSER_OF[mark], [written]
        elif mark in _FRAMING:
            pass
        elif self._has_shown:  # too late to take back, so keep the mark for a later cleaning
            self._take_text(written)
        else:  # some servers drop the opening mark
            self._ready, self._last = [], ""


def _before_half_mark(text: str) -> int:
    starts = range(max(len(text) - _LONGEST, 0), len(text))
    return next((at for at in starts if text[at:].lower() in _HALF_MARKS), len(text))
