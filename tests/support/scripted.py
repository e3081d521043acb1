"""A scripted LLM and a tiny corpus. The router's model and the frameworks are always real."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lag_router import Config, Passage, Router
from lag_router._reasoning.default_prompts import DEFAULT_PROMPTS

DIRECT = "thanks so much!"
RETRIEVE = "What is the brew boiler pressure?"
DECOMPOSE = "Who founded the firm that makes the Atlas-7?"
CLARIFY = "Can you fix it?"
MESSAGES = {"direct": DIRECT, "retrieve": RETRIEVE, "decompose": DECOMPOSE, "clarify": CLARIFY}

PLAN = "1. Who makes the Atlas-7?\n2. Who founded #1?"
CHAIN = "1. Who makes the Atlas-7?\n2. Who owns #1?\n3. Who runs #2?\n4. Who advises #3?"
FINAL = "The Molo Guild did [2]."
CORPUS = {
    "Atlas-7": "The Atlas-7 is made by Brevanta.",
    "Brevanta": "Brevanta was founded by the Molo Guild.",
    "pressure": "The brew boiler runs at 9 bar.",
    "warranty": "The warranty lasts two years.",
}
ANSWERS = {"Who makes the Atlas-7?": "Brevanta", "Who founded Brevanta?": "the Molo Guild"}
THINKING = [
    "<think>{}</think>\n\n",
    "<thinking>\n{}\n</thinking>",
    "[THINK]{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
]
_PURPOSES = {prompt[0]["content"]: name for name, prompt in DEFAULT_PROMPTS.items()}


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def router_with(**settings):
    return Router(Config(**settings))


class Script:
    """Replies by the prompt's purpose, with a str, an exception or a function of the question."""

    def __init__(self, **replies):
        self.replies = {
            "plan": lambda question: PLAN if question == DECOMPOSE else "",
            "read": lambda question: ANSWERS.get(question, f"Name{len(question)}"),
            "rewrite": "How long is the warranty?",
            "clarify": "What should I fix?",
            **replies,
        }
        self.calls = []

    def __call__(self, messages):
        purpose = _PURPOSES.get(messages[0]["content"], "other")
        self.calls.append((purpose, messages))
        reply = self.replies.get(purpose, FINAL)
        if isinstance(reply, Exception):
            raise reply
        question = str(messages[-1]["content"]).rpartition("Question: ")[2]
        return reply(question) if callable(reply) else reply

    def tokens(self, messages):
        yield from re.findall(r"\S+\s*", self(messages))

    @property
    def purposes(self):
        return [purpose for purpose, _ in self.calls]

    @property
    def last_prompt(self):
        return "\n".join(str(turn["content"]) for turn in self.calls[-1][1])


class Search:
    def __init__(self, find=None):
        self.find = find or (lambda q: [text for word, text in CORPUS.items() if word in q])
        self.questions = []

    def __call__(self, question):
        self.questions.append(question)
        return [Passage(text, id=text) for text in self.find(question)]


def always_new():
    return Search(lambda question: [f"note {abs(hash(question))}"])


def always_same():
    return Search(lambda _: ["The same old passage."])


@contextmanager
def loopback(respond):
    """Serve `respond(path, body) -> (status, content type, text)`, and yield the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, kind, text = respond(self.path, json.loads(body or "{}"))
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
