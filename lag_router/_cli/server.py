"""A chat model behind any OpenAI-protocol server."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from lag_router._errors import InputError, LagRouterError, needs_extra

with needs_extra("ask", "openai"):
    import openai


class Server:
    def __init__(self, url: str, model: str | None) -> None:
        if not _is_url(url):
            raise InputError("--llm takes the server's URL, such as http://localhost:8080/v1.")
        # A local server wants no key, but the client insists on one.
        self._client = openai.OpenAI(base_url=url, api_key=os.getenv("OPENAI_API_KEY") or "none")
        self._host = urlsplit(url).netloc.rpartition("@")[2]  # without any password
        self._model = model or self._only_model()

    def __call__(self, messages: Any) -> Iterator[str | None]:
        chunk = None
        with self._explained(), self._start(messages) as chunks:
            for chunk in chunks:
                yield chunk.choices[0].delta.content if chunk.choices else None
        if chunk is None:  # some servers meet an unknown path with 200 and a page
            raise self._failed("It sent no chat stream.")

    def _start(self, messages: Any) -> Any:
        request: Any = {"model": self._model, "messages": messages, "stream": True}
        try:
            return self._client.chat.completions.create(**request, temperature=0)
        except openai.BadRequestError as error:
            if error.param != "temperature":  # reasoning models take only their default
                raise
            return self._client.chat.completions.create(**request)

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
        except openai.OpenAIError as error:
            raise self._failed(str(error)) from None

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
