"""Outside embedders, and the scope provider over them."""

import json
import math
import os
import statistics
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from time import monotonic
from typing import Any

from lag_router._calls import awaited, side_by_side
from lag_router._config.operations import Http, Providers
from lag_router._errors import InputError, needs_extra

Embedder = Callable[[list[str]], Any]

BATCH = 32  # texts a call, which is as many as Text Embeddings Inference takes
# LangChain's and LlamaIndex's. The core can't import their classes.
_METHODS = ("embed_documents", "get_text_embedding_batch")
_QUERY_METHODS = ("embed_query", "get_query_embedding")
_encoding = threading.Lock()  # a tokenizer that two threads set up at once raises
_SIDE_BY_SIDE = 8
_MAX_REPLY_BYTES = 2_000_000


def as_embedder(given: Any) -> Embedder:
    embedder = next((getattr(given, name) for name in _METHODS if hasattr(given, name)), given)
    if not callable(embedder):
        raise InputError(
            "embedder= takes a function from a list of texts to their vectors, or either "
            f"framework's embedding model, not {type(given).__name__}."
        )
    return embedder  # type: ignore[no-any-return]


def query_method(given: Any) -> Embedder | None:
    """A framework's way to embed questions, which many models prefix unlike documents."""
    method = next((getattr(given, name) for name in _QUERY_METHODS if hasattr(given, name)), None)
    return None if method is None else lambda questions: list(map(method, questions))


def configured_embedder(providers: Providers) -> Embedder | None:
    named = providers.embedder
    if isinstance(named, Http):
        return HttpEmbedder(
            named.url, named.dimensions, named.key_variable, providers.timeout, named.model
        )
    return None if named is None else SentenceEmbedder(named.name)


@dataclass(frozen=True)
class EmbeddingVariance:
    """The LAG paper's scope: the variance across the dimensions of the message's embedding.

    It is no default, because for a unit vector it is close to 1/d whatever the text.
    """

    embedder: Any

    def __post_init__(self) -> None:
        as_embedder(self.embedder)

    def __call__(self, message: str) -> float:
        embed = query_method(self.embedder) or as_embedder(self.embedder)
        (vector,) = awaited(embed([message]))
        return statistics.pvariance(map(float, vector))


@dataclass(frozen=True)
class SentenceEmbedder:
    """A sentence-transformers model, by hub name or folder. It loads once a process."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        _load(self.name)  # so that a missing extra or a wrong name raises here, not in a fallback

    def __call__(self, texts: list[str]) -> list[list[float]]:
        with _encoding:
            vectors = _load(self.name).encode(texts, show_progress_bar=False)
        return list(vectors.tolist())


@cache
def _load(name: str) -> Any:
    with needs_extra("sentence-transformers", "sentence_transformers"):
        from sentence_transformers import SentenceTransformer
    return SentenceTransformer(name)


# Their names are the error_type label of a metric. They never quote the request or the reply,
# since a server may echo the key.
class RateLimitError(OSError):
    """429."""


class StatusError(OSError):
    """Any other status but 200."""


class BadReplyError(ValueError):
    """The reply is not one finite vector of the right length."""


@dataclass(frozen=True)
class HttpEmbedder:
    """POSTs {"input": text}, with `model` if there is one, once for each text, eight at a time.

    It reads {"embedding": [...]}, or OpenAI's {"data": [{"embedding": [...]}]}.
    The bearer key is read at each call from the environment variable named by `key_variable`.
    """

    url: str = field(repr=False)
    dimensions: int
    key_variable: str | None = None
    timeout: float = 10.0
    model: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.url, str) and self.url.startswith(("http://", "https://"))):
            raise InputError("The embedder's url should start with http:// or https://.")
        if not (isinstance(self.dimensions, int) and self.dimensions > 0):
            raise InputError("dimensions should be the length of the embedder's vectors.")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise InputError("timeout should be a positive number of seconds.")
        self._headers()
        _client(os.getpid())

    def __call__(self, texts: list[str]) -> list[list[float]]:
        return side_by_side([partial(self._embed, text) for text in texts], _SIDE_BY_SIDE)

    def _headers(self) -> dict[str, str]:
        if self.key_variable is None:
            return {}
        key = os.environ.get(self.key_variable, "").strip()
        # An HTTP client quotes a header that it can't send. Nor is the variable's name shown
        # here, in case the key itself was given in its place.
        if not (key and key.isascii() and key.isprintable()):
            raise InputError(
                "The variable that key_variable names is unset, or is not one line of ASCII. "
                "Give the name of an environment variable that holds the embedder's key."
            )
        return {"Authorization": f"Bearer {key}"}

    def _post(self, text: str) -> bytes:
        import httpx

        deadline, body = monotonic() + self.timeout, b""
        asked = {"input": text} | ({"model": self.model} if self.model else {})
        request: Any = {"json": asked, "headers": self._headers()}
        try:
            with _client(os.getpid()).stream(
                "POST", self.url, timeout=self.timeout, **request
            ) as reply:
                if reply.status_code != 200:
                    kind = RateLimitError if reply.status_code == 429 else StatusError
                    raise kind(f"The embedder replied with status {reply.status_code}.")
                # httpx times each read alone, so a reply that trickles in would never time out.
                for piece in reply.iter_bytes():
                    body += piece
                    if len(body) > _MAX_REPLY_BYTES:
                        raise BadReplyError("The embedder's reply is over 2 MB.")
                    if monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return body
        except httpx.TimeoutException:
            fault: Exception = TimeoutError(f"The embedder took over {self.timeout} s.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fault = ConnectionError(f"The embedder can't be reached: {type(error).__name__}.")
        raise fault  # out here, so that it has no cause that holds the request

    def _embed(self, text: str) -> list[float]:
        body = self._post(text)
        try:
            reply = json.loads(body, parse_int=float)
            vector = (reply if "embedding" in reply else reply["data"][0])["embedding"]
        except (ValueError, LookupError, TypeError, RecursionError):
            vector = None
        if not (
            isinstance(vector, list)
            and all(isinstance(each, float) and math.isfinite(each) for each in vector)
        ):
            raise BadReplyError('The reply holds no "embedding": [...] of finite numbers.')
        if len(vector) != self.dimensions:
            raise BadReplyError(f"The vector has {len(vector)} dimensions, not {self.dimensions}.")
        return vector


@cache
def _client(_process: int) -> Any:
    """One for a process, since a fork must not share connections."""
    with needs_extra("production", "httpx"):
        import httpx
    return httpx.Client()
