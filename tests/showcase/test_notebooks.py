"""Both notebooks run from their recorded replies, and what is saved in them is fit to show."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import nbformat
import pytest

from notebooks import record
from notebooks.support import replies
from notebooks.support.replies import NotRecordedError, Replies

# What each notebook's prose promises, checked in its own kernel after its last cell.
STORIES = {
    "smart_assistant": """
guess = baseline.invoke(QUESTION)
assert "Ted Chiang" not in [found.id for found in guess["context"]]
assert "San Diego" not in guess["answer"]
assert (answer.decision.route, answer.halt) == ("decompose", "done")
assert set(NEEDED) <= {passage.id for passage in answer.sources}
assert "San Diego" in answer.text
assert {found.id for found in hopped[:3]} == set(NEEDED)
assert "Carl Sagan" in followed["decision"].query and followed["usage"].llm_calls == 1
assert saturated.halt == "saturated" and len(saturated.steps) < len(in_circles(""))
assert cut_short.halt == "t_max" and len(cut_short.steps) == 2
""",
    "ambiguity_resolver": """
assert router.route(MERCURY).route == "clarify"
assert "Freddie Mercury" in which_mercury.clarification.options
assert "clarified" in mercury.flags and "Roman god" in mercury.text
assert router.route(NILE).route == "retrieve"
assert "second_look" in which_nile.flags
assert which_nile.clarification.options == ("Blue Nile", "White Nile")
assert "clarified" in nile.flags and "Tana" in nile.text
assert asked.text.startswith("Können Sie") and asked.usage.llm_calls == 0
""",
}
HELLO = [{"role": "user", "content": "Hello"}]


def saved(name):
    return nbformat.read(record.FOLDER / f"{name}.ipynb", 4)


def outputs(notebook):
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("name", STORIES)
def test_with_no_server_a_notebook_replays_its_story_and_says_so(name):
    notebook = saved(name)
    notebook.cells.append(nbformat.v4.new_code_cell(STORIES[name]))
    first, *_, own_question, _ = outputs(record.execute(notebook, LLM_URL=""))
    assert record.warnings_in(notebook) == []
    assert first[0].data["text/markdown"].startswith("**Replay.**")
    decision, _, advice = (output.data for output in own_question)
    assert "load" in decision["text/html"]
    assert "LLM_URL" in advice["text/markdown"]


@pytest.mark.parametrize("name", STORIES)
def test_a_notebook_is_saved_from_one_clean_live_run(name):
    notebook = saved(name)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert outputs(notebook)[0][0].data["text/markdown"].startswith("**Live run.**")
    assert record.warnings_in(notebook) == []
    shown = [output for cell in outputs(notebook) for output in cell]
    pictures = [output.get("data", {}).pop("image/png", None) for output in shown]
    assert any(pictures)
    assert not re.search(r"/(?:home|root|tmp|Users)/|127\.0\.0\.1|it/s|Traceback", str(shown))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An OpenAI-protocol server that numbers its replies, and an empty folder of recordings."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {"choices": [{"message": {"content": f"reply {len(requests)}"}}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    monkeypatch.setattr(replies, "RECORDINGS", tmp_path)
    (tmp_path / "used").mkdir()
    monkeypatch.setenv("LLM_RECORD_TO", str(tmp_path / "used"))
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{served.server_port}/v1"
        served.shutdown()


def test_a_replay_gives_recorded_replies_and_invents_no_other(server):
    assert Replies("story", server, "small")(HELLO) == "reply 1"
    replay = Replies("story", None, None)
    assert replay(HELLO) == "reply 1"
    with pytest.raises(NotRecordedError, match="LLM_URL"):
        replay([{"role": "system", "content": "Be brief."}, *HELLO])


def test_recording_again_reuses_only_the_same_models_replies(server):
    said = [Replies("story", server, model)(HELLO) for model in ("small", "small", "large")]
    assert said == ["reply 1", "reply 1", "reply 2"]


def test_a_readers_live_run_neither_reads_nor_changes_the_recording(server, monkeypatch):
    Replies("story", server, "small")(HELLO)
    monkeypatch.delenv("LLM_RECORD_TO")
    assert Replies("story", server, "small")(HELLO) == "reply 2"
    assert Replies("story", None, None)(HELLO) == "reply 1"


def test_recording_loses_no_reply_and_sets_apart_those_that_were_used(server, tmp_path):
    Replies("story", server, "small")(HELLO)
    Replies("story", server, "small")([{"role": "user", "content": "Goodbye"}])
    assert Replies("story", None, None)(HELLO) == "reply 1"
    used = json.loads((tmp_path / "used" / "story.json").read_text("utf-8"))["replies"]
    assert [entry["reply"] for entry in used.values()] == ["reply 2"]
