"""An LLM's reply, whoever's client it came through, and the tally of a turn's calls.

The core can't import the frameworks, so it knows their objects by their members.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from lag_router._errors import InputError
from lag_router._thinking import without_thinking

T = TypeVar("T")
Fault = Literal["refused", "filtered", "cut_short"]

_MAX_CHARACTERS = 20_000  # of a reply that is read, and not shown
BYTES_PER_TOKEN = 4

# What OpenAI, Anthropic, Google, Bedrock, Mistral and Ollama call these things.
_WHY_IT_ENDED = ("finish_reason", "stop_reason", "stopReason", "done_reason", "reason")
_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "prompt_token_count", "inputTokens")
_OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "candidates_token_count", "outputTokens")
_ENDINGS: dict[Fault, tuple[str, ...]] = {
    "refused": ("refusal",),
    "cut_short": ("length", "model_length", "max_tokens", "max_output_tokens"),
    "filtered": (
        *("content_filter", "content_filtered", "guardrail_intervened"),
        *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
    ),
}


class Piece(NamedTuple):
    """A whole reply, or one piece of a streamed one."""

    text: str = ""
    fault: Fault | None = None
    input_tokens: int = 0  # 0 where the provider didn't say
    output_tokens: int = 0
    adds_up: bool = False  # LangChain counts each piece's own tokens, and others all so far


def as_piece(given: Any) -> Piece:
    """From a str, a LangChain message, or the None that clients stream for a piece with no text."""
    if isinstance(given, Piece):
        return given
    if isinstance(given, str | None):
        return Piece(given or "")
    if not hasattr(given, "response_metadata"):
        raise InputError(
            f"The LLM returned {type(given).__name__}. It should return a str, or yield them."
        )
    metadata, blocks = given.response_metadata, given.content
    said = [given.additional_kwargs, *(blocks if isinstance(blocks, list) else ())]
    counts = [_at(given, "usage_metadata"), _at(metadata, "token_usage")]
    return _piece(str(given.text), [*said, metadata], counts)._replace(adds_up=True)


def provider_piece(text: str | None, raw: Any, *extras: Any) -> Piece:
    """With what the provider's own response says of it. `extras` may say the same things."""
    choice = _at(raw, "choices", 0) or _at(raw, "candidates", 0)
    places = [choice, _at(choice, "delta"), _at(choice, "message"), raw, _at(raw, "delta"), *extras]
    counts = [_at(place, name) for place in (raw, *extras) for name in ("usage", "usage_metadata")]
    return _piece(text or "", places, [*counts, *extras])


def openai_piece(chunk: Any) -> Piece:
    text = _at(chunk, "choices", 0, "delta", "content")
    return provider_piece(text if isinstance(text, str) else None, chunk)


def llama_index_piece(response: Any, *, streamed: bool = False) -> Piece:
    text = response.delta if streamed else response.message.content
    extras = response.additional_kwargs, response.message.additional_kwargs
    return provider_piece(text, response.raw, *extras)


def _piece(text: str, places: Sequence[Any], counts: Sequence[Any]) -> Piece:
    refusal = _first(str, places, ["refusal"])
    details = [_at(place, "incomplete_details") for place in places]
    ending = _first(str, [*places, *details], _WHY_IT_ENDED).lower()
    fault = next((fault for fault, names in _ENDINGS.items() if ending in names), None)
    tokens = _first(int, counts, _INPUT_TOKENS), _first(int, counts, _OUTPUT_TOKENS)
    return Piece(text or refusal, "refused" if refusal else fault, *tokens)


def _first(kind: type[T], places: Iterable[Any], names: Sequence[str]) -> T:
    found = (_at(place, name) for place in places if place for name in names)
    return next((value for value in found if value and isinstance(value, kind)), kind())


def _at(value: Any, *path: str | int) -> Any:
    """A client gives dicts or objects, and any part may be missing."""
    for key in path:
        if isinstance(key, int):
            value = value[key] if isinstance(value, list) and value else None
        else:
            value = value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)
    return value


@dataclass
class LLMCall:
    """A prompt, and as much of its reply as has come."""

    prompt: Sequence[Mapping[str, Any]]
    fault: Fault | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    _texts: list[str] = field(default_factory=list)

    def receive(self, given: Any) -> str:
        piece = as_piece(given)
        merge = sum if piece.adds_up else max
        self.input_tokens = merge((self.input_tokens, piece.input_tokens))
        self.output_tokens = merge((self.output_tokens, piece.output_tokens))
        self.fault = self.fault or piece.fault
        self._texts.append(piece.text)
        return piece.text

    @property
    def said(self) -> str:
        return without_thinking("".join(self._texts))

    def read(self, reply: Any) -> str:
        """What a reply, or a list of its pieces, has to tell us. A refusal tells nothing."""
        for piece in reply if isinstance(reply, list) else [reply]:
            self.receive(piece)
        return "" if self.fault == "refused" else self.said[:_MAX_CHARACTERS].strip()

    def tokens(self) -> tuple[int, int, bool]:
        """Those sent, those written, and whether either is an estimate."""
        parts = (part for turn in self.prompt for part in as_parts(turn["content"]))
        sent = self.input_tokens or _estimate(part.get("text") or "" for part in parts)
        written = self.output_tokens or _estimate(self._texts)
        return sent, written, (sent, written) != (self.input_tokens, self.output_tokens)


def as_parts(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _estimate(texts: Iterable[str]) -> int:
    return -(-sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN)


_tally: ContextVar[list[LLMCall] | None] = ContextVar("tally", default=None)


def tallied(tally: list[LLMCall], function: Callable[..., T], *arguments: Any) -> T:
    """Note the calls that a router's own LLMs make in `function`, on whichever thread."""
    token = _tally.set(tally)
    try:
        return function(*arguments)
    finally:
        _tally.reset(token)


def noted(call: LLMCall) -> LLMCall:
    if (tally := _tally.get()) is not None:
        tally.append(call)
    return call
