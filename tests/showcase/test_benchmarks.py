"""The comparison of answers, against a scripted server, and the held-out ranker."""

import json

import pytest

from benchmarks import agents, answers, hops
from firm import BRIDGE, BRIDGES, DOCUMENTS, LINK, holding, keyword_search
from lag_router import Pipeline
from scripted import loopback


@pytest.fixture
def arguments(tmp_path):
    for name in dict(answers.MIX):
        (folder := tmp_path / "qa" / name).mkdir(parents=True)
        rows = {
            "passages": [{"id": text, "title": "Notes", "text": text} for text in DOCUMENTS],
            "questions": [
                {
                    "text": f"{name}: {question}",
                    "hops": 2,
                    "answers": [answer],
                    "supporting": holding(BRIDGES[question]),
                }
                for question, answer in zip(BRIDGES, ("night", "month", "90 days"), strict=True)
            ],
        }
        for file, lines in rows.items():
            (folder / f"{file}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in lines))
    return [f"--data={tmp_path}", f"--results={tmp_path / 'results.jsonl'}", "--questions=3"]


def server(requests, fails_from=None):
    def respond(path, body):
        if path.endswith("/models"):
            return 200, "application/json", json.dumps({"data": [{"id": "scripted"}]})
        requests.append(body)
        reply = {
            "choices": [{"message": {"content": "Every night, every month, 90 days."}}],
            "usage": {"total_tokens": 10},
        }
        is_down = fails_from and len(requests) >= fails_from
        return 400 if is_down else 200, "application/json", json.dumps(reply)

    return loopback(respond)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_stopped_comparison_resumes_and_pays_for_no_answer_twice(arguments, tmp_path, capsys):
    results, requests = tmp_path / "results.jsonl", []
    with server([], fails_from=3) as url, pytest.raises(SystemExit, match="resume"):
        answers.main([*arguments, f"--llm={url}"])
    assert len(results.read_text().splitlines()) == 2
    results.write_text(f'{results.read_text()}{{"way": "pla')

    with server(requests) as url:
        answers.main([*arguments, f"--llm={url}"])
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    assert [row["way"] for row in rows] == [way for way in answers.WAYS for _ in range(3)]
    assert len(requests) == sum(row["calls"] for row in rows[2:])
    one_call = [(r["calls"], r["tokens"], r["right"]) for r in rows if r["way"] == "one call"]
    assert one_call == [(1, 10, True)] * 3
    assert "one call\n  right    100.0% (43.9% to 100.0%), n = 3" in capsys.readouterr().out


@pytest.mark.parametrize("corpus", hops.RETRIEVERS)
def test_each_corpus_is_measured_by_a_working_ranker_that_never_saw_it(corpus):
    assert json.loads(hops.ranker_file(corpus).read_text("utf-8"))["public"] != corpus
    with hops.ranker_that_never_saw(corpus):
        assert Pipeline(retriever=keyword_search()).gather(min(BRIDGES), force="decompose").steps


def test_the_scripted_agent_stops_once_it_has_the_gold_passages():
    gold = holding(LINK)
    steps = {"steps": ["delivery slots", "#1 backed up"], "step_answers": [LINK, "every night"]}
    row = {"text": BRIDGE, "supporting": gold, "step_supporting": gold, **steps}
    tools = agents.tools(lambda query, count: keyword_search(count=count)(query))
    (plain,), (ours,) = (
        agents.measure([row], tools[n], True) for n in ("plain, 5 passages", "ours")
    )
    assert (plain[:3], ours[:3]) == ((3, 0.5, 1), (2, 1, 1))
