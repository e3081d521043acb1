"""The manual's code runs, and its defaults are the real ones."""

import json
import re
import tomllib
from functools import reduce

import pytest
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.schema import TextNode

from for_langchain import Chat, Store
from for_llama_index import Model
from lag_router import Config
from pages import blocks, leaves
from places import ROOT
from scripted import CORPUS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_a_pages_code_runs_and_its_own_assertions_hold(page):
    nodes = [TextNode(text=text) for text in CORPUS.values()]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))
    names = {"chat_model": Chat(), "retriever": Store(), "llm": Model(), "index": index}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.filterwarnings("ignore:With these settings")
@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")])
def test_a_pages_config_loads_with_every_value_as_written(block, tmp_path):
    (tmp_path / "lag.toml").write_text(block, "utf-8")
    written = dict(leaves(tomllib.loads(block)))
    loaded = dict(leaves(Config.load(tmp_path / "lag.toml").model_dump(mode="json")))
    assert written
    assert {key: loaded.get(key) for key in written} == written


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_stated_defaults_are_the_real_ones():
    table = (ROOT / "docs" / "settings.md").read_text("utf-8")
    stated = re.findall(r"^\| `(\w+\.\w+)` \| ([\w.]+) \|", table, re.MULTILINE)
    assert len(stated) > 15
    for key, default in stated:
        real = reduce(getattr, key.split("."), Config())
        assert not real if default == "none" else real == json.loads(default), key
