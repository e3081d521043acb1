"""A scripted server that speaks OpenAI's protocol, for the frameworks' real clients."""

import json
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from scripted import Script, loopback

MODEL = "gpt-4o"


class Call(NamedTuple):
    """A script may reply with a list of these, in place of a str."""

    name: str
    arguments: dict
    id: str | None = None


def insisting(name="search_docs", at_once=1, waves=99, id=None):
    """A script that calls a tool, whether or not it is offered."""
    queries, replies = count(), count()

    def script(_):
        if next(replies) >= waves:
            return "Done."
        return [Call(name, {"query": str(next(queries))}, id) for _ in range(at_once)]

    return script


def replying(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


class Server:
    url = ""

    def follow(self, script=None):
        """Start again, with this script."""
        self.script, self.requests, self._ids = script or Script(), [], count()
        return self

    @property
    def offered(self):
        """The names of the tools that each request could use."""
        return [[t["function"]["name"] for t in r.get("tools") or ()] for r in self.requests]

    def langchain(self, model=MODEL):
        from langchain_openai import ChatOpenAI  # either framework may be absent

        return ChatOpenAI(model=model, base_url=self.url, api_key="none", max_retries=0)

    def llama_index(self, model=MODEL):
        from llama_index.llms.openai import OpenAI

        return OpenAI(model, api_base=self.url, api_key="none", max_retries=0)

    def respond(self, _, request):
        self.requests.append(request)
        if fault := _fault_in(request):
            return 400, "application/json", json.dumps({"error": {"message": fault}})
        message = self._message(self.script(request["messages"]))
        head = {"id": "1", "created": 0, "model": request["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            whole = {**head, "object": "chat.completion", "choices": [{**end, "message": message}]}
            return 200, "application/json", json.dumps(whole)
        choices = [*({"index": 0, "delta": d} for d in _deltas(message)), {**end, "delta": {}}]
        chunks = [{**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices]
        lines = [*map(json.dumps, chunks), "[DONE]"]
        return 200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines)

    def _message(self, reply):
        if isinstance(reply, str):
            return {"role": "assistant", "content": reply}
        calls = [
            {
                "index": at,
                "id": call.id or f"call_{next(self._ids)}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for at, call in enumerate(reply)
        ]
        return {"role": "assistant", "content": None, "tool_calls": calls}


def _deltas(message):
    text, calls = message["content"] or "", message.get("tool_calls", ())
    words = [{"content": text[at : at + 8]} for at in range(0, len(text), 8)]
    return [{"role": "assistant"}, *words, *({"tool_calls": [call]} for call in calls)]


def _fault_in(request):
    """What OpenAI refuses."""
    messages, forced = request["messages"], request.get("tool_choice")
    asked = [call["id"] for each in messages for call in each.get("tool_calls") or ()]
    answered = [each["tool_call_id"] for each in messages if each["role"] == "tool"]
    if sorted(asked) != sorted(answered):
        return "Each tool call needs one result."
    offered = [tool["function"]["name"] for tool in request.get("tools") or ()]
    if isinstance(forced, dict) and forced["function"]["name"] not in offered:
        return "tool_choice names a tool that is not among the tools."
    return None


@contextmanager
def serving():
    server = Server().follow()
    with loopback(server.respond) as url:
        server.url = url
        yield server
