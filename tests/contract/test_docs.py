"""The manual's code runs, and its reference pages agree with the source."""

import json
import re
import runpy
import sys
import tomllib
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.schema import TextNode

from docs import api
from for_langchain import Chat, Store
from for_llama_index import Model
from lag_router import Config
from lag_router._llm import Fault
from lag_router._types import Flag
from pages import anchors, blocks, leaves, prose
from places import ROOT
from scripted import CORPUS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page != TUTORIAL], ids=lambda p: p.name
)
def test_a_pages_code_runs_and_its_own_assertions_hold(page):
    nodes = [TextNode(text=text) for text in CORPUS.values()]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))
    names = {"chat_model": Chat(), "retriever": Store(), "llm": Model(), "index": index}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), names)


def test_the_tutorial_prints_what_it_shows_when_followed_in_order(run, capsys, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("time.sleep", lambda _: None)
    steps = re.findall(r"```(\w+)\n[#$] (.*?)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL)
    assert len(steps) == len(
        [b for k in ("python", "toml", "console") for b in blocks(TUTORIAL, k)]
    )
    for kind, first_line, rest in steps:
        if kind != "console":
            Path(first_line).write_text(rest, "utf-8")
            continue
        program, arguments = first_line.split(maxsplit=1)
        if program == "python":
            runpy.run_path(arguments, run_name="__main__")
            sys.modules.pop("app", None)  # as a new process would start without it
            printed = capsys.readouterr().out
        else:
            code, printed, _ = run(arguments)
            assert not code, first_line
        shown = ".*".join(map(re.escape, " ".join(rest.split()).split("...")))
        assert re.fullmatch(shown, " ".join(printed.split())), printed


@pytest.mark.filterwarnings("ignore:With these settings")
@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")])
def test_a_pages_config_loads_with_every_value_as_written(block, tmp_path):
    (tmp_path / "lag.toml").write_text(block, "utf-8")
    written = dict(leaves(tomllib.loads(block)))
    loaded = dict(leaves(Config.load(tmp_path / "lag.toml").model_dump(mode="json")))
    assert written
    assert {key: loaded.get(key) for key in written} == written


def test_links_lead_to_a_file_and_to_a_heading_in_it():
    for page in PAGES:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not heading or heading in anchors(target), f"{page.name}: {file}#{heading}"


def test_the_stated_defaults_are_the_real_ones():
    table = (ROOT / "docs" / "settings.md").read_text("utf-8")
    stated = re.findall(r"^\| `(\w+\.\w+)` \| ([\w.]+) \|", table, re.MULTILINE)
    assert len(stated) > 15
    for key, default in stated:
        real = reduce(getattr, key.split("."), Config())
        assert not real if default == "none" else real == json.loads(default), key


def test_the_table_of_flags_has_every_flag_once_and_no_other():
    loop = "".join(path.read_text("utf-8") for path in (ROOT / "lag_router").rglob("*.py"))
    parts = {*re.findall(r'run\.note\("(\w+)"', loop), *re.findall(r'_notes\(run, "(\w+)"', loop)}
    real = {
        *(flag for group in get_args(Flag) for flag in get_args(group)),
        *re.findall(r'flags\.add\("(\w+)"', loop),
        *(f"{part}_{fault}" for part in parts for fault in ("failed", "timeout")),
        *(f"{reply}_{fault}" for reply in ("reply", "step_reply") for fault in get_args(Fault)),
        "reply_empty",
    }
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "flags.md").read_text("utf-8"), re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(real)


def test_the_api_reference_is_what_the_docstrings_give():
    assert api.PAGE.read_text("utf-8") == api.page(), "Run ./scripts/reference."


def test_the_api_reference_explains_every_public_name():
    _, *modules = re.split(r"^## ", api.PAGE.read_text("utf-8"), flags=re.MULTILINE)
    assert len(modules) >= 8
    for section in modules:
        entries = re.findall(r"^### (\w+)\n\n(?:```.*?```\n\n)?(.)", section, re.M | re.DOTALL)
        explained = [name for name, start in entries if start not in "#|"]
        assert explained == import_module(section.split()[0]).__all__
