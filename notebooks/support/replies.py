"""The notebooks' LLM: a server if one is named, or else the replies of a recorded run."""

import hashlib
import json
import os
import threading
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "replies"
_VERSION = 1
HOW_TO_GO_LIVE = (
    "set `LLM_URL` and `LLM_MODEL` in the first cell to any OpenAI-protocol server "
    "(and `OPENAI_API_KEY` in the environment, if it needs a key), then run all cells"
)

Messages = list[dict[str, str]]


class NotRecordedError(LookupError):
    pass


class Replies:
    """Call it with chat messages. Display it to see where its replies come from."""

    def __init__(self, notebook: str, url: str | None, model: str | None) -> None:
        self._path = RECORDINGS / f"{notebook}.json"
        self._known: dict[str, dict[str, str]] = {}  # by a digest of the request
        self._used: dict[str, dict[str, str]] = {}
        self._lock = threading.Lock()  # steps run side by side
        self.is_live = bool(url)
        self._record_to = self.is_live and os.getenv("LLM_RECORD_TO")  # record.py sets it
        if self.is_live and not model:
            raise ValueError("Set LLM_MODEL to the model's name on that server.")
        self._url, self._model = url, model
        if not self.is_live or (self._record_to and self._path.exists()):
            recording = json.loads(self._path.read_text(encoding="utf-8"))
            if recording["version"] != _VERSION:
                raise ValueError(f"{self._path.name} has another format. Delete it, and record.")
            if not self.is_live or recording["model"] == model:
                self._model, self._known = recording["model"], recording["replies"]

    def __call__(self, messages: Messages) -> str:
        key = hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest()[:16]
        if key in self._known:
            reply = self._known[key]["reply"]
        elif self.is_live:
            reply = self._ask_the_server(messages)
        else:
            raise NotRecordedError(f"No reply to this prompt was recorded: {HOW_TO_GO_LIVE}.")
        if self._record_to:
            self._record(key, messages, reply)
        return reply

    def _ask_the_server(self, messages: Messages) -> str:
        import openai  # it takes a second, and a replay has no need of it

        # A local server wants no key, but the client insists on one.
        key = os.getenv("OPENAI_API_KEY") or "none"
        with openai.OpenAI(base_url=self._url, api_key=key) as client:
            request = {"model": self._model, "messages": messages}
            try:
                reply = client.chat.completions.create(**request, temperature=0, max_tokens=300)
            except openai.BadRequestError as error:
                if error.param not in ("temperature", "max_tokens"):  # as for reasoning models
                    raise
                reply = client.chat.completions.create(**request)
        return reply.choices[0].message.content or ""

    def _record(self, key: str, messages: Messages, reply: str) -> None:
        with self._lock:
            entry = {"prompt_ends": messages[-1]["content"][-120:], "reply": reply}
            self._used[key] = self._known[key] = entry
            self._write(self._known, self._path)
            self._write(self._used, Path(self._record_to) / self._path.name)

    def _write(self, replies: dict[str, dict[str, str]], path: Path) -> None:
        recording = {"version": _VERSION, "model": self._model, "replies": replies}
        text = json.dumps(recording, indent=1, sort_keys=True, ensure_ascii=False)
        path.write_text(f"{text}\n", encoding="utf-8")

    def _repr_markdown_(self) -> str:
        if self.is_live:
            return f"**Live run.** The LLM's replies on this page come from {self._model}."
        return (
            f"**Replay.** No server is set, so the LLM's replies are those recorded from "
            f"{self._model}. Routing and searching run for real. To go live, {HOW_TO_GO_LIVE}."
        )

    def __repr__(self) -> str:
        return f"<{'live' if self.is_live else 'recorded'} replies of {self._model}>"
