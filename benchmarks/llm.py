"""A real chat model behind an OpenAI-protocol server, with its cost counted."""

import argparse
import json
import threading
from typing import Any

from openai import OpenAI

from benchmarks.cache import cache
from benchmarks.figures import options


def llm_options(description: str | None, questions: int) -> argparse.Namespace:
    parser = options(description)
    parser.add_argument("--llm", default="http://127.0.0.1:8089/v1")
    parser.add_argument("--questions", type=int, default=questions)
    return parser.parse_args()


class CountedLLM:
    def __init__(self, url: str, max_tokens: int = 160, cached: bool = True) -> None:
        self._client = OpenAI(base_url=url, api_key="unused", timeout=900)
        self._model = self._client.models.list().data[0].id
        self._max_tokens = max_tokens
        self._cache = cache if cached else {}
        self._lock = threading.Lock()
        self.calls = self.tokens = 0

    def __call__(self, messages: list[Any]) -> str:
        key = json.dumps([self._model, self._max_tokens, messages])
        with self._lock:
            if key not in self._cache:
                reply = self._client.chat.completions.create(
                    model=self._model, messages=messages, temperature=0, max_tokens=self._max_tokens
                )
                self._cache[key] = (
                    reply.choices[0].message.content or "",
                    reply.usage.total_tokens,
                )
            text, tokens = self._cache[key]
            self.calls += 1
            self.tokens += tokens
        return str(text)

    def cost(self, questions: int) -> str:
        return (
            f"{self.calls / questions:.1f} calls, {self.tokens / questions:.0f} tokens a question"
        )
