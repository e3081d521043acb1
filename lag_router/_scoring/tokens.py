"""Loading a tokenizer, and the tokens that an encoder of manifest version 1 reads."""

from typing import Any, NamedTuple

from lag_router._text import SCORED_CHARACTERS, clip

HEAD_TOKENS, TAIL_TOKENS = 40, 54


class Tokens(NamedTuple):
    ids: list[int]
    truncated: bool


class Tokenizer:
    def __init__(self, definition: str) -> None:
        self._tokenizer = compiled(definition)
        self._start = self._tokenizer.token_to_id("[CLS]")
        self._end = self._tokenizer.token_to_id("[SEP]")

    def encode(self, text: str) -> Tokens:
        text = clip(text, SCORED_CHARACTERS)
        # Closing punctuation tells more about who typed a message than about what it needs.
        ids = self._tokenizer.encode(text.rstrip("?!. "), add_special_tokens=False).ids
        overflows = len(ids) > HEAD_TOKENS + TAIL_TOKENS
        if overflows:
            ids = ids[:HEAD_TOKENS] + ids[-TAIL_TOKENS:]
        return Tokens([self._start, *ids, self._end], overflows or len(text) >= SCORED_CHARACTERS)

    def pieces(self, text: str) -> tuple[str, ...]:
        return tuple(map(self._tokenizer.id_to_token, self.encode(text).ids[1:-1]))


def compiled(definition: str) -> Any:
    import tokenizers

    loaded: Any = tokenizers.Tokenizer.from_str(definition)
    # tokenizers 1.x encodes only once compiled; 0.x has no such step.
    return loaded.compile() if hasattr(loaded, "compile") else loaded
