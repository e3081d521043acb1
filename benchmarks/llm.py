"""A real chat model behind an OpenAI-protocol server, with its cost counted."""

import argparse
import json
import threading
from importlib import import_module
from typing import Any

from openai import OpenAI, OpenAIError

from benchmarks.figures import options


def llm_options(description: str | None, questions: int) -> argparse.Namespace:
    return llm_parser(description, questions).parse_args()


def llm_parser(description: str | None, questions: int) -> argparse.ArgumentParser:
    parser = options(description)
    parser.add_argument("--llm", default="http://127.0.0.1:8089/v1")
    parser.add_argument("--questions", type=int, default=questions)
    return parser


class CountedLLM:
    def __init__(self, url: str, max_tokens: int = 160, cached: bool = True) -> None:
        self._client = OpenAI(base_url=url, api_key="unused", timeout=900)
        self.model = self._client.models.list().data[0].id
        self._max_tokens = max_tokens
        self._cache = import_module("benchmarks.cache").cache if cached else None
        self._lock = threading.Lock()
        self.calls = self.tokens = self.failures = 0

    def __call__(self, messages: list[Any], **request: Any) -> str:
        key = json.dumps([self.model, self._max_tokens, messages, request])
        with self._lock:
            known = {} if self._cache is None else self._cache
            if key not in known:
                known[key] = self._ask(messages, request)
            text, tokens = known[key]
            self.calls += 1
            self.tokens += tokens
        return str(text)

    def _ask(self, messages: list[Any], request: dict[str, Any]) -> tuple[str, int]:
        try:
            settings = {"model": self.model, "temperature": 0, "max_tokens": self._max_tokens}
            reply = self._client.chat.completions.create(messages=messages, **settings | request)
        except OpenAIError:
            self.failures += 1
            raise
        return reply.choices[0].message.content or "", reply.usage.total_tokens

    def cost(self, questions: int) -> str:
        return (
            f"{self.calls / questions:.1f} calls, {self.tokens / questions:.0f} tokens a question"
        )
