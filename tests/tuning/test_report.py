"""The report, for someone who has not seen the manual."""

import json
import shlex
from collections import Counter
from datetime import date
from html import unescape
from itertools import count

import pytest

from lag_router import Config, Router, tuning
from places import ROOT
from scripted import CLARIFY, DIRECT, MESSAGES, RETRIEVE, turns
from traffic import house_rules, write_csv

FOUR = [{"text": text, "route": route} for route, text in MESSAGES.items()]


def page_of(run, tmp_path, line):
    status, out, err = run(f"eval {line} --html report.html")
    assert status == 0
    return unescape((tmp_path / "report.html").read_text("utf-8")), out, err


def test_it_opens_with_a_verdict_and_names_what_was_measured(run, tmp_path):
    write_csv(tmp_path / "day.csv", [*FOUR, {"text": DIRECT, "route": "retrieve"}])
    (tmp_path / "lag.toml").write_text("halting.t_max = 3")
    page, out, _ = page_of(run, tmp_path, "day.csv --config lag.toml")
    report = json.loads(run("eval day.csv --config lag.toml --json")[1])
    quality, savings, advice = report["verdict"]
    assert "80% of 5 labelled messages" in quality
    assert "searching once would be right for 40%" in quality
    assert "1,600 LLM calls: 38% fewer than with an LLM as the router, and 60% more" in savings
    assert out.startswith(f"{quality}\n\n{savings}\n\n{advice}")
    assert page.index(quality) < page.index(savings) < page.index("<code>") < page.index("<h2>")
    named = ("day.csv", date.today().isoformat(), report["model_digest"], "halting.t_max = 3")
    assert all(name in page for name in (*named, "lag.toml"))


def test_the_report_keeps_an_embedders_address_to_itself():
    embedder = {"type": "http", "url": "http://127.0.0.1:9/?key=s3cret", "dimensions": 8}
    report = tuning.evaluate(FOUR, Router(Config(providers={"embedder": embedder})))
    assert report.settings == ["providers.embedder"]


@pytest.mark.parametrize(
    ("rows", "command"), [(FOUR, "route"), (house_rules(), "fit"), (FOUR * 25, "eval")]
)
def test_the_next_command_suits_the_result_and_runs(run, tmp_path, rows, command):
    file = write_csv(tmp_path / "day.csv", rows)
    file.write_text(file.read_text().replace("text,route", "asked,truth"))
    (tmp_path / "more.csv").write_text(file.read_text())
    report = json.loads(run("eval day.csv --text-column asked --label-column truth --json")[1])
    words = shlex.split(report["verdict"][2].partition(": lag-router ")[2])
    assert (words[0], run(" ".join(words))[0]) == (command, 0)


def test_it_carries_every_warning_that_the_terminal_gives(run, tmp_path):
    write_csv(tmp_path / "house.csv", [*house_rules()[:12], {"text": " ", "route": "clarify"}])
    run("fit house.csv -o tuned")
    (tmp_path / "lag.toml").write_text('[model]\npath = "tuned"\ndigest = "stale"')
    page, _, err = page_of(run, tmp_path, "house.csv --config lag.toml --price cheap=1/2")
    given = err.replace("Warning: ", "").splitlines()
    for about in ("calibrate", "is blank", "was fitted on 12", "has no price", "Too few"):
        assert any(about in warning for warning in given)
    assert all(page.count(warning) == 1 for warning in given)


def test_it_says_how_many_messages_are_in_a_language_that_it_does_not_know():
    polish = {"text": "Ile dni urlopu przysługuje mi w roku?", "route": "retrieve"}
    with pytest.warns(UserWarning, match="language of 1 of these 5"):
        assert "language of 1 of these 5" in tuning.evaluate([*FOUR, polish]).to_html()


def test_a_saving_in_money_names_the_model_that_it_is_set_against():
    report = tuning.evaluate(FOUR, prices={"cheap": (0.1, 0.4), "capable": (2.5, 10)})
    assert "one search and the capable model for every message" in report.verdict[1]


def test_a_few_right_rows_are_not_said_to_promise_a_perfect_score():
    assert "1.000 to 1.000" not in tuning.evaluate(FOUR).to_html()


def test_settings_are_spelt_as_a_config_file_spells_them():
    report = tuning.evaluate(FOUR, Router(Config(reasoning={"one_call": True})))
    assert report.settings == ["reasoning.one_call = true"]


def test_the_mistakes_are_a_fair_sample_with_the_dangerous_first():
    history = turns("Who makes the Atlas-7?", "Brevanta does.")
    rows = [row | {"route": "decompose"} for row in house_rules()[:60]]
    rows += [{"text": RETRIEVE, "route": "direct"}] * 30 + [{"text": CLARIFY, "route": "direct"}]
    rows += [{"text": DIRECT, "route": "retrieve", "history": history}]
    report = tuning.evaluate(rows)
    kinds = Counter((each["label"], each["route"]) for each in report.worst_mistakes)
    assert list(kinds.items()) == [
        (("retrieve", "direct"), 1),
        (("direct", "clarify"), 1),
        (("decompose", "retrieve"), 17),
        (("direct", "retrieve"), 1),  # a message that recurs is shown once
    ]
    assert report.worst_mistakes[0]["history"] == history
    assert all(said in report.to_html() for said in ("Brevanta does.", "1 of 30", "invented"))


def test_a_shadow_file_compares_the_two_routers_times(tmp_path, monkeypatch):
    clock, old_router = count(), lambda *_: (next(clock), next(clock), "retrieve")[-1]
    monkeypatch.setattr("lag_router._routing.shadow.perf_counter", lambda: next(clock) / 10)
    file = tmp_path / "shadow.jsonl"
    file.write_bytes((ROOT / "tests" / "data" / "stored" / "shadow.jsonl").read_bytes())
    assert tuning.evaluate(file).routing_ms is None

    config = Config(rollout={"state": "shadow", "file": file})
    Router(config, old_router=old_router).route_batch([RETRIEVE, DIRECT])
    report = tuning.evaluate(file)
    assert report.routing_ms == {
        "old_router": {"median": 300, "p95": 300},
        "lag_router": {"median": 100, "p95": 100},
    }
    assert "waits 200.00 ms less" in report.to_html()
    assert "as your old router" in report.verdict[0]
