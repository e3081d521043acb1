"""`route --file`, `eval`, `calibrate` and `fit`, as a user runs them."""

import csv
import io
import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from lag_router import Config, tuning
from scripted import MESSAGES
from traffic import house_rules, own_messages, write_csv

HOSTILE = [
    '=HYPERLINK("x","y")',
    "+1 what is \x1b[2J\x1b]0;title\x07 the rate?",
    "@SUM(A1) [red]a[/x] :smile:",
    "-2+3 </td><script>alert(1)</script> $x$ {0} \ud83d",
]


@pytest.fixture
def files(tmp_path):
    write_csv(tmp_path / "four.csv", [{"text": t, "route": r} for r, t in MESSAGES.items()])
    write_csv(tmp_path / "house.csv", house_rules()[:30])
    write_csv(tmp_path / "later.csv", house_rules()[30:60])
    hostile = (json.dumps({"text": text, "route": "decompose"}) for text in HOSTILE)
    (tmp_path / "hostile.jsonl").write_text("\n".join(hostile))
    (tmp_path / "lag.toml").write_text("halting.t_max = 3")
    (tmp_path / "bad.csv").write_text("text\nhello\n" + '"open\nnext\n')
    return tmp_path


def test_a_file_is_routed_in_order_and_ends_with_the_shares(run, tmp_path):
    (tmp_path / "many.txt").write_text("\n".join([*MESSAGES.values()] * 130))
    status, out, err = run("route --file many.txt --json")
    assert (status, [json.loads(line)["route"] for line in out.splitlines()]) == (
        0,
        [*MESSAGES] * 130,
    )
    assert err == "520 messages: direct 25.0%, retrieve 25.0%, decompose 25.0%, clarify 25.0%\n"


def test_the_csv_of_decisions_can_be_corrected_and_read_back(run, files):
    assert run("route --file four.csv -o routed.csv")[:2] == (0, "")
    assert (
        json.loads(run("eval routed.csv four.csv --json")[1])["confusion"]["direct"]["direct"] == 2
    )


@pytest.mark.parametrize("output", ["routed.csv", "routed.jsonl"])
def test_a_follow_up_keeps_its_history(run, tmp_path, output):
    history = [{"role": "user", "content": "Tell me about the warranty;=1+1"}]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"text": "How long?", "history": history}))
    run(f"route --file chat.jsonl -o {output}")
    assert [list(row.history) for row in tuning.read(output)] == [history]
    assert b";=" not in (tmp_path / output).read_bytes() or output.endswith("jsonl")


@pytest.mark.parametrize("output", ["routed.csv", "routed.jsonl"])
def test_a_guarded_message_is_read_back_as_it_was_sent(run, tmp_path, output):
    messages = ["@bot hello", "'@bot' is who?", "-5 degrees?", "'tis the season"]
    (tmp_path / "sent.txt").write_text("\n".join(messages))
    for _ in range(2):  # a command may replace what it wrote
        assert run(f"route --file sent.txt -o {output}")[0] == 0
    assert [row.text for row in tuning.read(output)] == messages


def test_decisions_that_a_spreadsheet_saved_are_replaced_only_on_request(run, files):
    run("route --file four.csv -o routed.csv")
    corrected = (files / "routed.csv").read_bytes().replace(b'"', b"")
    (files / "routed.csv").write_bytes(corrected)
    assert run("route --file four.csv -o routed.csv")[0] == 2
    assert (files / "routed.csv").read_bytes() == corrected
    assert run("route --file four.csv -o routed.csv --overwrite")[0] == 0


def test_only_the_tuning_commands_need_the_extra():
    code = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "tomlkit", "openpyxl", "matplotlib"]))
from lag_router._cli import main
main()
"""
    routed, refused = (
        subprocess.run([sys.executable, "-c", code, *line], input=b"hello", capture_output=True)
        for line in (["route", "--file", "-"], ["eval", "-"])
    )
    assert b'"hello","direct"' in routed.stdout
    assert (refused.returncode, b"lag-router[tuning]" in refused.stderr) == (2, True)


def test_a_terminal_gets_a_progress_bar(run, files, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "4/4" in run("route --file four.csv")[2]


def test_a_users_text_stays_text_in_a_spreadsheet(run, files):
    _, out, _ = run("route --file hostile.jsonl")
    messages = [row["message"] for row in csv.DictReader(io.StringIO(out))]
    assert [message[:2] for message in messages] == ["'=", "'+", "'@", "'-"]
    assert "\x1b" not in out


def test_a_users_text_stays_text_in_the_terminal_and_on_the_page(run, files):
    (files / "off.toml").write_text('routing.disabled = ["decompose"]')
    _, out, _ = run("eval hostile.jsonl --config off.toml --html report.html")
    assert ("[red]a[/x] :smile:" in out, "\x1b" in out) == (True, False)

    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    page.handle_data = texts.append
    page.feed((files / "report.html").read_text("utf-8"))
    assert HOSTILE[3][:-2] in "".join(texts)
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert [source[:14] for source in sources] == ["data:image/png"] * 3


def test_a_report_replaces_an_earlier_one(run, files):
    assert [run("eval four.csv --html report.html")[0] for _ in range(2)] == [0, 0]


def test_fail_under_makes_a_ci_check(run, files):
    assert run("eval four.csv --fail-under 1")[0] == 0
    status, out, err = run("eval house.csv --fail-under accuracy=90% --json")
    assert (status, json.loads(out)["labelled"], "accuracy" in err) == (1, 30, True)


def test_what_fit_writes_is_used_with_one_option(run, files):
    status, out, err = run("fit house.csv -o tuned")
    assert (status, "Before" in out, "--config tuned" in err) == (0, True, True)
    assert run("eval later.csv --config tuned --fail-under 0.9")[0] == 0
    assert run("calibrate later.csv --config tuned -o etc/lag.toml")[0] == 0
    assert 'path = "../tuned"' in (files / "etc" / "lag.toml").read_text()
    assert run("eval later.csv --config etc/lag.toml --fail-under 0.9")[0] == 0


@pytest.mark.parametrize("header", ["text,truth", "asked,truth"])
def test_a_folder_keeps_its_labels_beside_a_file_with_other_columns(run, files, header):
    more = files / "later.csv"
    more.write_text(more.read_text().replace("text,route", header))
    run("fit house.csv -o tuned")
    text, label = header.split(",")
    run(f"fit tuned later.csv -o tuned --text-column {text} --label-column {label}")
    assert len(list(tuning.read("tuned"))) == 60


def test_a_trace_is_of_the_message_without_its_mode(run, tmp_path):
    (tmp_path / "two.txt").write_text("/think Who makes it?\nWho makes it?")
    _, out, _ = run("route --file two.txt --trace --json")
    with_mode, without = (json.loads(line)["trace"]["raw"] for line in out.splitlines())
    assert with_mode == without


def test_calibrate_starts_from_the_file_that_it_writes(run, tmp_path):
    write_csv(tmp_path / "month.csv", own_messages(100))
    shadow = '[rollout]\nstate = "shadow"\nfile = "shadow.jsonl"\n'
    (tmp_path / "lag.toml").write_text(f'routing.disabled = ["clarify"]\n{shadow}')
    _, out, _ = run("calibrate month.csv --no-labels --budget 10% -o lag.toml --json")
    assert json.loads(out)["after"]["shares"]["clarify"] == 0
    assert "decompose 10.0%, clarify 0.0%" in run("route --file month.csv --config lag.toml")[2]
    assert shadow in (tmp_path / "lag.toml").read_text()


@pytest.mark.parametrize("command", ["calibrate", "fit"])
def test_a_config_is_copied_still_in_shadow_and_without_variables(run, files, monkeypatch, command):
    (files / "old.toml").write_text('[rollout]\nstate = "shadow"\nfile = "shadow.jsonl"\n')
    with monkeypatch.context() as shell:
        shell.setenv("LAG_ROUTER_HALTING__T_MAX", "2")
        assert run(f"{command} house.csv --config old.toml -o new")[0] == 0
    config = Config.load("new")
    assert (config.rollout.state, config.halting) == ("shadow", Config().halting)


def test_standard_input_is_not_overwritten(run, files, monkeypatch):
    with (files / "four.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is the input too" in run("route --file - -o four.csv")[2]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("route --file bad.csv -o four.csv --overwrite", "bad.csv, line 3"),
        ("route --file four.csv -o four.csv", "is the input too"),
        ("route --file four.csv --config lag.toml -o lag.toml", "is the input too"),
        ("eval four.csv --config . --html lag.toml", "is the input too"),
        ("eval --html hostile.jsonl four.csv", "may be your own work"),
        ("route --file four.csv -o house.csv", "may be your own work"),
        ("route --file four.csv -o four.csv --overwrite", "is the input too"),
        ("route --file four.csv -o .", "is a folder"),
        ("route hello --file four.csv", "not both"),
        ("eval absent.csv", "Can't read absent.csv"),
        ("eval four.csv --label-column truth", "give its name as --label-column"),
        ("eval four.csv --fail-under 80", "from 0 to 1"),
        ("eval four.csv --html four.csv/report.html", "Can't write"),
        ("calibrate four.csv", "10 different messages"),
        ("calibrate house.csv --cost 5", "NAME=NUMBER"),
        ("calibrate house.csv -o four.csv", "not valid TOML"),
        ("fit house.csv -o four.csv", "didn't make it"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(run, files, line, says):
    before = {file: file.read_bytes() for file in files.iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n"), says in err) == (2, "", 1, True)
    assert {file: file.read_bytes() for file in files.iterdir()} == before
