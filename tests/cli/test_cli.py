import json
import os
import subprocess
import sys

import pytest

from lag_router import LagRouterError
from lag_router._cli.documents import Folder
from lag_router._cli.server import Server
from places import ROOT
from scripted import DECOMPOSE, FINAL, MESSAGES, RETRIEVE, Script, loopback

MANUAL = str(ROOT / "examples" / "manual")


def run(*arguments, stdin=b"", **environment):
    done = subprocess.run(
        [sys.executable, "-c", "from lag_router._cli import main; main()", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "utf-8", "NO_PROXY": "127.0.0.1", **environment},
        timeout=120,
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def openai_server(script):
    def respond(path, body):
        if path.endswith("/models"):
            return 200, "application/json", json.dumps({"data": [{"id": "scripted"}]})
        chunks = [{"choices": [{"delta": {"content": t}}]} for t in script.tokens(body["messages"])]
        events = [*map(json.dumps, [*chunks, {"choices": []}]), "[DONE]"]
        return 200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events)

    return loopback(respond)


def test_route_shows_the_route_the_reason_and_three_bars():
    status, out, _ = run("route", DECOMPOSE, "--trace")
    lines = out.splitlines()
    assert status == 0
    assert lines[0].startswith("decompose  It needs several look-ups")
    assert [line.split()[0] for line in lines[1:4]] == ["scope", "depth", "ambiguity"]
    assert "█" in lines[2]
    assert 'relative_clause "that"' in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_gives_a_decision_for_each_line(encoding):
    messages = [*MESSAGES.values(), "", "Is the café open on Sunday?"]
    _, out, _ = run("route", "--json", "--trace", stdin="\r\n".join(messages).encode(encoding))
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["message"] for row in rows] == messages
    assert [row["route"] for row in rows] == [*MESSAGES, "clarify", "retrieve"]
    assert rows[1]["trace"]["raw"]["depth"] == pytest.approx(1, abs=0.3)


def test_a_users_text_stays_text_in_the_terminal():
    _, out, _ = run("route", "--trace", stdin=b"[red]a[/x] :smile: \x1b[2J\x1b]0;title\x07")
    assert "[red]a[/x] :smile:" in out
    assert "\x1b" not in out


def test_a_console_without_unicode_gets_ascii_bars():
    status, out, _ = run("route", DECOMPOSE, PYTHONIOENCODING="ascii")
    assert (status, "####" in out) == (0, True)


def test_a_config_applies_and_its_warning_is_one_line(tmp_path):
    (tmp_path / "lag.toml").write_text("schedule.tau = 0.01")
    _, out, err = run("route", RETRIEVE, "--config", tmp_path / "lag.toml")
    assert out.startswith("decompose")
    assert (err.startswith("Warning:"), err.count("\n")) == (True, 1)


def test_mistakes_give_one_line_and_no_traceback(model_copy):
    (model_copy / "model.onnx").write_bytes(b"damaged")
    failures = {
        "absent.toml": run("route", "hi", "--config", "absent.toml"),
        "halting.t_max": run("route", "hi", LAG_ROUTER_HALTING__T_MAX="many"),
        "is damaged": run("route", "hi", LAG_ROUTER_MODEL__PATH=str(model_copy)),
        "line 2": run("route", stdin=b"hello\ncaf\x81"),
        "not a folder": run("ask", "hi", "--docs", "absent", "--llm", "unused"),
        "server's URL": run("ask", "hi", "--docs", MANUAL, "--llm", "llama"),
        "such as http": run("ask", "hi", "--docs", MANUAL, "--llm", "http://127.0.0.1:8080v1"),
    }
    for cause, (status, _, err) in failures.items():
        assert (status, err.count("\n")) == (2, 1)
        assert cause in err


def test_ask_shows_the_steps_then_the_answer_and_its_sources():
    with openai_server(Script()) as url:
        status, out, _ = run("ask", DECOMPOSE, "--docs", MANUAL, "--llm", f"{url}/v1")
        _, as_json, _ = run("ask", DECOMPOSE, "--docs", MANUAL, "--llm", f"{url}/v1", "--json")
    shown = [
        "decompose",
        "2. Who founded #1?",
        "Brevanta? -> the Molo Guild",
        FINAL,
        "suppliers.md",
    ]
    assert status == 0
    assert [out.index(part) for part in shown] == sorted(out.index(part) for part in shown)
    assert (json.loads(as_json)["text"], json.loads(as_json)["halt"]) == (FINAL, "done")


def test_ask_with_one_call_shows_each_hop_and_where_it_came_from():
    message, script = "How long does the supplier of the pump guarantee its parts?", Script()
    with openai_server(script) as url:
        _, out, _ = run("ask", message, "--docs", MANUAL, "--llm", f"{url}/v1", "--one-call")
    assert script.purposes == ["answer"]
    assert "  hop   " in out
    assert "(from atlas-7.md#" in out


@pytest.mark.parametrize(("status", "says"), [(401, "OPENAI_API_KEY"), (404, "--model")])
def test_a_servers_refusal_is_explained_without_the_key(status, says):
    body = '{"error": {"message": "bad key sk-secret"}}' if status == 401 else "{}"
    with loopback(lambda *_: (status, "application/json", body)) as url:
        code, _, err = run("ask", "hi", "--docs", MANUAL, "--llm", url, OPENAI_API_KEY="sk-secret")
    assert (code, says in err, "sk-secret" in err) == (2, True, False)


@pytest.mark.parametrize("model", [None, "named"])
@pytest.mark.parametrize(
    "reply", [("text/html", "<p>Welcome</p>"), ("application/json", '{"error": "No such path"}')]
)
def test_a_page_in_place_of_a_reply_is_no_empty_answer(reply, model, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with loopback(lambda *_: (200, *reply)) as url, pytest.raises(LagRouterError, match="/v1"):
        list(Server(url, model)([{"role": "user", "content": "hi"}]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_documents_are_read_as_editors_save_them(tmp_path, encoding):
    text = "# Café\r\n\r\nIt opens at nine. The crème brûlée costs €5 and is the chef’s best.\r\n"
    (tmp_path / "NOTES.MD").write_bytes(text.encode(encoding))
    (found,) = Folder(tmp_path).search("When does the café open?")
    assert found.text.startswith("Café. It opens at nine. The crème brûlée costs €5")
    assert Folder(tmp_path).search("the zebra?") == Folder(tmp_path).search("?") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-32", "cp1252"])
def test_a_short_document_is_read_right(tmp_path, encoding):
    (tmp_path / "fee.txt").write_bytes("The fee is €20.".encode(encoding))
    assert [found.text for found in Folder(tmp_path).search("fee")] == ["The fee is €20."]


def test_a_passage_has_its_parent_headings_and_no_line_is_dropped(tmp_path):
    (tmp_path / "plans.md").write_text(
        "# Plans\n## Gold\n### Closed on Sundays\n### Setup\n```sh\n# restart first\n```\n"
        "Silver\n------\nDental only.\n# Discontinued"
    )
    search = Folder(tmp_path).search
    assert [search(word)[0].text for word in ("Sundays", "restart", "dental", "discontinued")] == [
        "Plans > Gold > Closed on Sundays",
        "Plans > Gold > Setup. ```sh # restart first ```",
        "Plans > Silver. Dental only.",
        "Discontinued",
    ]
