"""A chat model behind any OpenAI-protocol server."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from lag_router._errors import InputError, LagRouterError, needs_extra
from lag_router._llm import Piece, openai_piece

with needs_extra("ask", "openai"):
    import openai


class Server:
    def __init__(self, url: str, model: str | None) -> None:
        if not _is_url(url):
            raise InputError("--llm takes the server's URL, such as http://localhost:8080/v1.")
        # A local server wants no key, but the client insists on one.
        self._client = openai.OpenAI(base_url=url, api_key=os.getenv("OPENAI_API_KEY") or "none")
        self._host = urlsplit(url).netloc.rpartition("@")[2]  # without any password
        self._options: dict[str, Any] = {
            "temperature": 0,
            "stream_options": {"include_usage": True},
        }
        self._model = model or self._only_model()

    def __call__(self, messages: Any) -> Iterator[Piece]:
        chunk = None
        with self._explained(), self._start(messages) as chunks:
            for chunk in chunks:
                yield openai_piece(chunk)
        if chunk is None:  # some servers meet an unknown path with 200 and a page
            raise self._failed("It sent no chat stream.")

    def _start(self, messages: Any) -> Any:
        """Reasoning models take no temperature, and some servers won't count a stream's tokens."""
        options = self._options
        try:
            return self._client.chat.completions.create(
                model=self._model, messages=messages, stream=True, **options
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            complaint = error.param or str(error)
            taken = {name: value for name, value in options.items() if name not in complaint}
            if taken == options:
                raise
            self._options = taken
            return self._start(messages)

    def _only_model(self) -> str:
        with self._explained():
            listed = self._client.models.with_raw_response.list()
        try:
            names = [str(model["id"]) for model in json.loads(listed.content)["data"]]
        except (ValueError, LookupError, TypeError):
            names = []
        if not names:
            raise self._failed("It listed no models.")
        if len(names) > 1:
            raise InputError(
                f"Choose a model with --model. The server has: {', '.join(names[:20])}"
            )
        return names[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            # The server's own message may quote the key.
            raise LagRouterError(f"{self._host} refused the key. Set OPENAI_API_KEY.") from None
        except json.JSONDecodeError:
            raise self._failed("It sent a line that is not JSON.") from None
        except Exception as error:  # once a stream has begun, the HTTP client's own errors come too
            raise self._failed(str(error) or type(error).__name__) from None

    def _failed(self, cause: str) -> LagRouterError:
        return LagRouterError(
            f"The LLM at {self._host} failed: {cause:.300} "
            "Check that it is running, and --llm (it usually ends in /v1) and --model."
        )


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # such as a port that is no number
        return False
