"""Evaluating, calibrating and fitting, from Python."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, f1_score

from lag_router import ROUTES, Config, LagRouterError, Router, tuning
from lag_router._manifest import FittedManifest, sha256
from lag_router._scoring.loading import forget
from scripted import CLARIFY, DECOMPOSE, DIRECT, RETRIEVE
from traffic import house_rules, own_messages

HOUSE = house_rules()


def routes(router, rows):
    return [decision.route for decision in router.route_batch([row["text"] for row in rows])]


def accuracy(router, rows):
    return accuracy_score([row["route"] for row in rows], routes(router, rows))


def loaded(path):
    return Router(Config.load(path))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit") / "tuned"
    return folder, tuning.fit([*HOUSE[:30], *(row["text"] for row in HOUSE[20:70])], folder)


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted[0], tmp_path / "moved")


def test_the_public_names_are_these():
    names = "Report Tuning calibrate evaluate fit halt_evaluator read route_evaluator"
    assert tuning.__all__ == names.split()


def test_the_figures_are_those_of_the_routers_own_decisions(router):
    rows = own_messages(60) + HOUSE[:20]
    decisions = router.route_batch([row["text"] for row in rows])
    wanted, chosen = [row["route"] for row in rows], [each.route for each in decisions]
    hops = [
        (r["hops"], d.complexity.total)
        for r, d in zip(rows, decisions, strict=True)
        if r.get("hops") is not None
    ]
    report = tuning.evaluate([*rows, RETRIEVE])
    low, high = report.macro_f1_interval
    assert (report.rows, report.labelled) == (81, 80)
    assert report.accuracy == accuracy_score(wanted, chosen)
    assert low < report.macro_f1 < high
    assert report.macro_f1 == pytest.approx(f1_score(wanted, chosen, average="macro"))
    assert report.hops_correlation == pytest.approx(spearmanr(hops).statistic)
    assert 0.03 < report.calibration_error < 0.3  # it is sure about the prices, and wrong
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["version"] == 1


def test_mistakes_and_calls_are_counted_by_their_definitions():
    labels = {DIRECT: "retrieve", RETRIEVE: "retrieve", CLARIFY: "direct", DECOMPOSE: "decompose"}
    report = tuning.evaluate([{"text": t, "route": r, "hops": 3} for t, r in labels.items()])
    assert (report.wrong_direct, report.wrong_clarify) == (1 / 3, 1 / 4)
    assert report.confusion["retrieve"] == dict(zip(ROUTES, (1, 1, 0, 0), strict=True))
    assert [mistake["message"] for mistake in report.worst_mistakes] == [DIRECT, CLARIFY]
    assert report.llm_calls == 1 + 1 + 1 + 5
    assert report.llm_calls_saved == {
        "llm_router": 4,
        "always_decompose": 12,
        "always_retrieve": -4,
    }


def test_a_message_with_no_hops_is_not_counted_as_two():
    report = tuning.evaluate([{"text": DIRECT, "route": "direct", "hops": 0}])
    assert report.llm_calls_saved["always_decompose"] == 2


def test_an_evaluator_takes_a_bare_route_and_skips_an_unlabelled_example():
    assert tuning.route_evaluator({"output": "direct"}, {"route": "direct"})["score"] == 1
    assert tuning.route_evaluator({"route": "direct"}, {"route": "N/A"})["score"] is None


def test_a_shadow_file_measures_our_agreement_and_gains_no_rows(tmp_path):
    file = tmp_path / "shadow.jsonl"
    config = Config(rollout={"state": "shadow", "file": file})
    router = Router(config, old_router=lambda message, history: "retrieve")
    router.route_batch([RETRIEVE, DECOMPOSE])
    assert tuning.evaluate(file, router).accuracy == 0.5
    assert len(file.read_text().splitlines()) == 2


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_budget_is_met_and_the_file_holds_the_same_settings(tmp_path, preset):
    rows, file = own_messages(200), tmp_path / "lag.toml"
    texts, router = [row["text"] for row in rows], Router(Config.preset(preset))
    result = tuning.calibrate(
        texts, file, budget={"decompose": 0.1, "clarify": 0.05}, router=router
    )
    chosen = routes(loaded(file), rows)
    assert Config.load(file) == result.config
    assert (chosen.count("decompose"), chosen.count("clarify")) == (20, 10)
    assert result.before["shares"]["decompose"] > 0.15
    assert result.after["shares"]["decompose"] == pytest.approx(0.1, abs=0.02)


def test_a_budget_is_spent_only_on_request_and_with_a_warning():
    rows = own_messages(150)
    texts = [row["text"] for row in rows if row["route"] != "decompose"]
    texts += [row["text"] for row in rows if row["route"] == "decompose"][:3]
    capped = tuning.calibrate(texts, budget={"decompose": 0.3})
    chosen = [each.route for each in Router(capped.config).route_batch(texts)]
    assert chosen.count("decompose") / len(texts) <= capped.before["shares"]["decompose"]
    with pytest.warns(UserWarning, match="raises the bill"):
        spent = tuning.calibrate(texts, budget={"decompose": 0.3}, spend=True)
    assert spent.after["shares"]["decompose"] > spent.before["shares"]["decompose"]


def test_a_dearer_mistake_is_made_less_often():
    rows = [{"text": row["text"], "route": "retrieve"} for row in own_messages(40)]
    rows += [row for row in own_messages(160)[40:] if row["route"] == "decompose"]
    wary, bold = (
        tuning.calibrate(rows, costs={route: 50}).after["shares"]["decompose"]
        for route in ("decompose", "retrieve")
    )
    assert wary < bold - 0.1


def test_sigma_is_fitted_to_a_provider_of_any_scale():
    router = Router(scope=lambda text: len(text) * 1e-6)
    config = tuning.calibrate(own_messages(40), router=router).config
    assert 0 < config.sigma.scope.p01 < config.sigma.scope.p99 < 0.01


@pytest.mark.filterwarnings("error")
def test_calibrating_mends_a_file_and_keeps_what_else_it_says(tmp_path):
    file = tmp_path / "lag.toml"
    file.write_text(
        '# Ours\n[Halting]\nt_max = 2  # slow\n[sigma]\ntype = "Robust"\nmedian = 0.5\nmad = 0.1\n'
        '[schedule]\ntype = "ExpDecay"\ntau0 = 0.1\nlambda = 0.1\n[model]\ndigest = "old"\n'
    )
    with pytest.warns(UserWarning, match="calibrate"):
        router = loaded(file)
    result = tuning.calibrate(own_messages(60), file, router=router)
    assert result.after["accuracy"] > result.before["accuracy"]
    assert Config.load(file) == result.config
    assert file.read_text().count("#") == 2


def test_calibrating_keeps_each_comment_above_its_table(tmp_path):
    file = tmp_path / "lag.toml"
    kept = ["# Ask Ana first\n\n[halting]  # ours\n", "# Shared\n[weights]\n# by hand\n", "# End"]
    file.write_text(
        f"[schedule]\ntau = 0.6\n\n{kept[0]}t_max = 2\n[routing]\ndisabled = []\n"
        f"{kept[1]}scope = 0.1\n[sigma.scope]\np99 = 9\n{kept[2]}"
    )
    result = tuning.calibrate(own_messages(40), file, router=loaded(file))
    assert [part for part in kept if part in file.read_text()] == kept
    assert Config.load(file) == result.config


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({}, "--budget"),
        ({"budget": {"decompose": 15}}, "such as 0.15 or 15%"),
        ({"budget": {"retrieve": 0.5}}, "not 'retrieve'"),
        ({"budget": 0.15}, "takes a dict"),
        ({"costs": {"direct": float("nan")}}, "from 0 to a million"),
    ],
)
def test_a_bad_aim_is_explained(options, says):
    with pytest.raises(LagRouterError, match=says):
        tuning.calibrate([row["text"] for row in HOUSE], **options)


def test_a_budget_that_cannot_be_met_warns():
    with pytest.warns(UserWarning, match="over its budget"):
        tuning.calibrate([DIRECT] * 10 + HOUSE[:10], budget={"direct": 0.1})


def test_a_few_labels_teach_a_products_own_routes(fitted, folder, router):
    _, result = fitted
    tuned = loaded(folder)
    assert accuracy(router, HOUSE[70:]) < 0.7 < 0.9 < accuracy(tuned, HOUSE[70:])
    assert result.before["accuracy"] < result.after["accuracy"]
    assert tuned.route(RETRIEVE) == Router(result.config).route(RETRIEVE)
    assert tuned.route_batch([RETRIEVE, DECOMPOSE])[1] == tuned.route(DECOMPOSE)
    assert tuned.scorer.trace(RETRIEVE).tokens
    assert sorted(file.suffix for file in folder.iterdir()) == [".json", ".json", ".jsonl", ".toml"]


def test_a_folder_brings_its_presets_thresholds(tmp_path):
    tuning.fit(HOUSE[:30], tmp_path, router=Router(Config.preset("fast")))
    config = Config(model={"path": tmp_path})
    assert config.sigma == Config.preset("fast").sigma
    assert accuracy(Router(config), HOUSE[70:]) > 0.9


def test_only_new_messages_are_worth_labelling(fitted):
    suggested = fitted[1].worth_labelling
    assert len(set(suggested)) == 20
    assert set(suggested) <= {row["text"] for row in HOUSE[30:70]}


@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_a_few_labels_with_a_slip_do_little_harm(tmp_path, router):
    rows = own_messages(170)
    slip = {"text": RETRIEVE, "route": "clarify"}
    tuned = Router(tuning.fit([slip, *rows[:19]], tmp_path).config)
    assert accuracy(tuned, rows[20:]) > accuracy(router, rows[20:]) - 0.04


@pytest.mark.parametrize(("odd", "followed"), [(2, False), (8, True)])
def test_labels_against_the_model_are_followed_only_when_many_agree(tmp_path, odd, followed):
    cleaning = [row for row in HOUSE if row["route"] == "retrieve"]
    prices = [row for row in HOUSE if row["route"] == "decompose"]
    tuned = Router(tuning.fit(cleaning[:8] + prices[:odd], tmp_path).config)
    assert (tuned.route("What is the price of the hopper?").route == "decompose") == followed


def test_rows_that_the_head_has_seen_are_not_passed_off_as_new(folder):
    with pytest.warns(UserWarning, match="fitted on 2 of these rows"):
        tuning.evaluate(HOUSE[28:32], loaded(folder))
    with pytest.warns(UserWarning, match="count as unlabelled"):
        assert tuning.calibrate(HOUSE[:45], router=loaded(folder)).labelled == 15


def test_the_few_rows_that_a_head_has_not_seen_give_no_score(folder):
    with pytest.warns(UserWarning, match="too few for an accuracy"):
        result = tuning.calibrate(HOUSE[:41], router=loaded(folder))
    assert (result.labelled, result.after["accuracy"]) == (11, None)
    assert "Accuracy" not in result._repr_html_()


def test_a_new_encoder_refits_in_memory_without_the_extra(folder):
    texts = [row["text"] for row in HOUSE[70:80]]
    as_fitted, shipped = (
        [decision.route for decision in Router(config).route_batch(texts)]
        for config in (Config.load(folder), Config())
    )
    older_head = json.dumps({"biases": [0] * 5, "slopes": [0] * 5, "weights": [[0] * 3] * 5})
    manifest = FittedManifest.find(folder)
    manifest.encoder_digest, manifest.sha256["head"] = "older", sha256(older_head.encode())
    (folder / manifest.file("head")).write_text(older_head)
    (folder / "fitted.json").write_text(manifest.model_dump_json())
    before = {file: file.read_bytes() for file in folder.iterdir()}
    code = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "tomlkit"]))
from lag_router import Config, Router
print(*(d.route for d in Router(Config.load(sys.argv[1])).route_batch(sys.argv[2:])))
"""
    command = [sys.executable, "-c", code, folder, *texts]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == as_fitted != shipped
    assert "lag-router fit" in done.stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_fitting_again_takes_effect_and_makes_a_calibration_stale(folder):
    (folder / "notes.txt").write_text("mine")
    tuning.calibrate(HOUSE[70:], folder, router=loaded(folder))
    swap = {"retrieve": "decompose", "decompose": "retrieve"}
    tuning.fit([row._replace(route=swap[row.route]) for row in tuning.read(folder)], folder)
    assert accuracy(Router(Config(model={"path": folder})), HOUSE[70:]) < 0.2
    assert len(list(folder.iterdir())) == 5
    with pytest.warns(UserWarning, match="stale"):
        Config.load(folder)


def test_a_correction_replaces_the_label_that_the_folder_holds(folder):
    correction = HOUSE[0] | {"route": "clarify"}
    with pytest.warns(UserWarning, match="1 of the labels"):
        tuning.fit([*tuning.read(folder), HOUSE[1], correction], folder)
    assert [row.route for row in tuning.read(folder)] == [
        row["route"] for row in [correction, *HOUSE[1:30]]
    ]


def test_labels_that_a_new_fit_lacks_are_kept_beside_it(folder):
    with pytest.warns(UserWarning, match="labels that this one lacks"):
        tuning.fit(HOUSE[40:50], folder)
    (earlier,) = folder.glob("earlier-*")
    assert (len(list(tuning.read(earlier))), len(list(tuning.read(folder)))) == (30, 10)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such modes")
def test_the_rows_are_the_owners_and_another_user_can_load_without_them(folder, monkeypatch):
    (rows,) = folder.glob("rows-*")
    assert rows.stat().st_mode & 0o777 == 0o600
    rows.write_text("unread")
    monkeypatch.setattr("os.access", lambda path, mode: path != rows)
    assert accuracy(loaded(folder), HOUSE[70:80]) > 0.8


def test_fit_writes_into_an_empty_folder_and_says_that_thresholds_are_reset(tmp_path, monkeypatch):
    (tmp_path / ".gitkeep").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="not for those in your config"):
        tuning.fit(HOUSE[:10], ".", router=Router(Config(routing={"direct_below": 0})))
    assert len(list(tuning.read("."))) == 10


@pytest.mark.parametrize("fails_at", [1, 2, 3])
def test_a_fit_that_is_cut_short_leaves_the_old_one_or_nothing(folder, monkeypatch, fails_at):
    before, write = loaded(folder).route(RETRIEVE), Path.write_bytes
    files = set(folder.iterdir())
    for out in (folder, folder.with_name("new")):
        outcomes = iter([write] * (fails_at - 1))

        def fill_the_disk(path, content, outcomes=outcomes):
            if next(outcomes, None) is None:
                raise OSError(28, "No space left on device")
            return write(path, content)

        monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
        with pytest.raises(LagRouterError, match="No space left"):
            tuning.fit(HOUSE[40:50], out)
    forget(folder)
    assert loaded(folder).route(RETRIEVE) == before
    assert (list(folder.parent.iterdir()), set(folder.iterdir())) == ([folder], files)


@pytest.mark.parametrize("pattern", ["head-*", "rows-*", "fitted.json"])
def test_a_damaged_folder_is_refused(folder, pattern):
    (file,) = folder.glob(pattern)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(LagRouterError, match=f"{file.name} is damaged"):
        loaded(folder).load()


def test_a_folder_survives_windows_line_ends(folder):
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert accuracy(loaded(folder), HOUSE[70:80]) > 0.8


def test_a_folder_keeps_only_redacted_text(tmp_path):
    rows = [row | {"history": [{"role": "user", "content": "I own a Vega"}]} for row in HOUSE[:20]]
    tuning.fit(rows, tmp_path, router=Router(redact=lambda text: text.replace("Vega", "X")))
    assert len(list(tuning.read(tmp_path))) == 20
    assert not any(b"Vega" in file.read_bytes() for file in tmp_path.iterdir())


def test_fit_refuses_too_few_labels_and_another_programs_folder(tmp_path):
    with pytest.raises(LagRouterError, match="there are 2"):
        tuning.fit([*HOUSE[:2], {"text": DIRECT, "route": "direct"}], tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(LagRouterError, match="didn't make it"):
        tuning.fit(HOUSE, tmp_path)
