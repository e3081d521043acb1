"""With no LLM and no planner, the loop follows one fact to the next by itself."""

import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llama_index.core.schema import MetadataMode

import langchain_lag_router
import llama_index_lag_router
from firm import BRIDGE, BRIDGES, LINK, holding, keyword_search
from for_langchain import Store
from for_llama_index import Index
from lag_router import Passage, Pipeline, Source
from lag_router._english.parts import parts_of
from lag_router._hops import features
from lag_router._hops.ranker import SHIPPED, load_ranker
from scripted import DECOMPOSE, Script, Search, router_with, turns
from signals import scored

COMPARISON = "Which carries more, the Kestrel van or the Merlin truck?"


def gather(message, search=None, depth=2, **settings):
    router = scored(depth=depth, **settings)
    return Pipeline(retriever=search or keyword_search(), router=router).gather(message)


def texts(passages):
    return [passage.text for passage in passages]


@pytest.mark.parametrize("depth", [1, 2], ids=["retrieve", "decompose"])
@pytest.mark.parametrize(("question", "link"), BRIDGES.items())
def test_a_bridge_is_crossed_and_its_chain_comes_first(question, link, depth):
    near, far = holding(link)
    assert far not in texts(keyword_search()(question))
    answer = gather(question, depth=depth)
    assert texts(answer.sources[:2]) == [near, far]
    step = next(step for step in answer.steps if far in texts(step.passages))
    assert (link in step.question, step.led_from.text, step.answer) == (True, near, None)
    assert (answer.halt, answer.usage.llm_calls) == ("done", 0)
    assert len(answer.steps) < 5


def test_a_question_that_one_search_covers_costs_one_search():
    search = keyword_search()
    answer = gather("When does the canteen open?", search, depth=1)
    assert (search.questions, answer.steps) == (["When does the canteen open?"], ())
    assert list(answer.sources) == search(search.questions[0])


@pytest.mark.parametrize(
    "settings", [{"routing": {"disabled": ["decompose"]}}, {"rollout": {"state": "off"}}]
)
def test_a_retrieve_takes_no_hop_where_that_is_switched_off(settings):
    assert gather(BRIDGE, depth=1, **settings).steps == ()


def test_the_sides_of_a_comparison_are_searched_side_by_side():
    find, both = keyword_search().find, threading.Barrier(2, timeout=10)

    def meeting(query):
        if query.startswith(("Kestrel van c", "Merlin truck c")):
            both.wait()
        return find(query)

    pipeline = Pipeline(
        Script(), Search(meeting), router=scored(depth=2, reasoning={"one_call": True})
    )
    events = list(pipeline.stream(COMPARISON))
    answer = events[-1].value
    assert [kind for kind, _ in events[:4]] == ["decision", "plan", "step", "step"]
    assert events[1].value == ("Kestrel van carries", "Merlin truck carries")
    assert set(texts(answer.sources[:2])) == {*holding("Kestrel"), *holding("Merlin")}
    assert (answer.steps[0].led_from, answer.flags) == (None, answer.decision.flags)


@pytest.mark.parametrize(
    ("message", "queries"),
    [
        ("Is Lyon larger than Porto?", ["Lyon", "Porto"]),
        ("Who runs Oslo, Lima and Quito?", ["Oslo runs", "Lima runs", "Quito runs"]),
        ("Compare the limits of HZ-14 with HZ-9", ["HZ-14 limits", "HZ-9 limits"]),
        ("Is the rate higher for plumbers or joiners?", ["plumbers rate", "joiners rate"]),
        ("When do we open? Where do I park?", ["When do we open?", "Where do I park?"]),
        ("Who is our auditor, and when is payday?", ["Who is our auditor", "when is payday?"]),
        ("1. opening hours\n2. parking rules", ["opening hours", "parking rules"]),
        ("What is Orion and who owns it?", ["What is Orion", "who owns it? Orion"]),
        (
            "食堂は何時に開きますか？駐車場はどこですか？",
            ["食堂は何時に開きますか？", "駐車場はどこですか？"],
        ),
        ("Who is older, the maker of Jaws or the maker of Alien?", ["Jaws maker", "Alien maker"]),
        (
            "Who runs Oslo? Who runs Lima? When did it open?",
            ["Who runs Oslo?", "Who runs Lima?", "When did it open? Lima"],
        ),
        (
            "In Peru, how long is leave and who pays it?",
            ["how long is leave Peru", "who pays it? Peru"],
        ),
        ("Where is Oslo?What is the IT budget?", ["Where is Oslo?", "What is the IT budget?"]),
        ("Who founded the firm that\nmakes the Atlas-7?", []),
        ("What is https://example.com/a?b=1 for?", []),
        ("How do I share a file with Mira?", []),
        ("Is the Atlas-7 warranty longer than 2 years?", []),
        ("Where are the terms and conditions?", []),
        ("Hi there! I am new. Where do I park?", []),
        (DECOMPOSE, []),
    ],
)
def test_a_message_is_split_only_where_it_has_parts(message, queries):
    assert [part.query for part in parts_of(message)] == queries


def test_a_follow_up_is_not_split_from_the_question_before_it():
    history = turns("What does the Kestrel van carry?", "900 kilograms.")
    pipeline = Pipeline(retriever=keyword_search(), router=scored(depth=2))
    answer = pipeline.gather("And how many does it seat?", history)
    assert history[0]["content"] not in [step.question for step in answer.steps]
    assert answer.sources[0].text == holding("Kestrel")[0]


def test_t_max_bounds_the_hops_and_says_that_it_did():
    search = keyword_search()
    answer = gather(COMPARISON, search, halting={"t_max": 1})
    assert (len(search.questions), answer.halt) == (2, "t_max")


def test_hops_that_find_nothing_new_stop_at_gamma():
    same = Search(lambda _: ["Delivery slots go to `dock-sync`, Bay Planner, SLOT-9 or Ada Voss."])
    steps = [
        len(gather(BRIDGE, same, halting={"max_parallel": 1, "gamma": g}).steps) for g in (0.9, 1)
    ]
    assert steps[0] == 2 < steps[1]


@pytest.mark.parametrize("others", [[], ["The same old passage."]], ids=["nothing", "repeats"])
def test_every_part_is_searched_whatever_the_parts_before_it_found(others):
    search = Search(lambda query: ["Ada runs Perth."] if query == "Perth runs" else others)
    answer = gather("Who runs Oslo, Lima, Quito and Perth?", search, halting={"max_parallel": 1})
    assert "Ada runs Perth." in texts(answer.sources)


def test_a_part_that_finds_nothing_makes_the_answer_partial():
    answer = gather("When does the canteen open? What colour has Zorblax?")
    assert (answer.halt, answer.partial, bool(answer.sources)) == ("no_evidence", True, True)


def test_a_limit_that_cuts_off_only_long_shots_is_no_halt():
    answer = gather(COMPARISON, halting={"t_max": 2})
    assert (len(answer.steps), answer.halt) == (2, "done")


def test_a_long_shot_that_fails_is_flagged_and_leaves_the_answer_whole():
    message, found = "Who makes the Atlas-7?", ["The Atlas-7 is made by Brevanta."]
    answer = gather(message, Search(lambda query: found if query == message else 1 / 0), depth=1)
    assert (answer.halt, "search_failed" in answer.flags) == ("done", True)


def test_a_hop_that_hangs_or_fails_loses_nothing_that_was_found():
    find, release = keyword_search().find, threading.Event()
    hanging = Search(lambda query: find(query) if query == BRIDGE else release.wait(30) and [])
    failing = Search(lambda query: find(query) if query == BRIDGE else 1 / 0)
    failed = gather(BRIDGE, failing)
    late = gather(BRIDGE, hanging, halting={"deadline": 2})
    release.set()
    assert (late.halt, failed.halt, "search_failed" in failed.flags) == ("deadline", "error", True)
    assert set(texts(late.sources)) == set(texts(failed.sources)) == set(find(BRIDGE))


def test_each_hop_chooses_its_own_source():
    near, far = holding(LINK)
    retrievers = {
        Source("wiki", "delivery slots, loading bay, service"): Search(lambda _: [near]),
        Source("runbooks", "dock-sync"): Search(lambda _: [far]),
    }
    answer = Pipeline(retriever=retrievers, router=scored(depth=2)).gather(BRIDGE)
    assert "runbooks" in answer.steps[0].sources
    assert [passage.source for passage in answer.sources] == ["wiki", "runbooks"]


def test_a_title_or_a_path_in_the_metadata_is_not_taken_for_a_link():
    find = keyword_search().find

    def search(query):
        metadata = {"file_path": "docs/team-notes.md"}
        return [
            Passage(f"file_path: docs/team-notes.md\n\n{t}", t, None, metadata) for t in find(query)
        ]

    assert gather(BRIDGE, search).steps[0].question == gather(BRIDGE).steps[0].question


def test_an_answer_shows_which_passage_led_to_each_hop():
    answer = gather(BRIDGE)
    first = json.loads(json.dumps(answer.to_dict()))["steps"][0]
    assert first == {"question": answer.steps[0].question, "answer": None, "led_from": 1}
    assert "from passage 1" in answer._repr_html_()
    assert "not found" not in answer._repr_html_()


def test_a_program_that_gives_an_llm_keeps_its_planned_steps():
    script, search = Script(), keyword_search()
    answer = Pipeline(script, Search(), router=scored(depth=2)).gather(DECOMPOSE)
    assert (script.purposes[0], answer.steps[-1].answer) == ("plan", "the Molo Guild")
    Pipeline(script, search, router=scored(depth=1)).gather(BRIDGE)
    assert search.questions == [BRIDGE]


async def test_both_frameworks_retrievers_hop_with_no_llm():
    router, chain = scored(depth=2), holding(LINK)
    ours = langchain_lag_router.LagRetriever(
        retriever=Store(search=keyword_search()), router=router
    )
    for documents in ours.invoke(BRIDGE), await ours.ainvoke(BRIDGE):
        assert [document.page_content for document in documents[:2]] == chain
        assert documents[1].metadata["lag_steps"][0]["led_from"] == chain[0]
    theirs = llama_index_lag_router.LagRetriever(retriever=Index(keyword_search()), router=router)
    for nodes in theirs.retrieve(BRIDGE), await theirs.aretrieve(BRIDGE):
        assert [node.get_content(MetadataMode.LLM) for node in nodes[:2]] == chain
        assert nodes[1].metadata["lag_steps"][0]["led_from"] == chain[0]


def test_a_tenants_filter_reaches_every_hop():
    tenants, search = [], keyword_search()

    class Filtered(Store):
        def _get_relevant_documents(self, query, *, run_manager, tenant):
            tenants.append(tenant)
            return super()._get_relevant_documents(query, run_manager=run_manager)

    retriever = langchain_lag_router.LagRetriever(
        retriever=Filtered(search=search), force="decompose"
    )
    retriever.invoke(BRIDGE, tenant="north")
    assert tenants == ["north"] * len(search.questions) != ["north"]


@pytest.mark.parametrize(
    ("question", "near", "far"),
    [
        (
            "Wie oft müssen Acetylenflaschen geprüft werden?",
            "Acetylenflaschen lagern unter dem Code HZ-14.",
            "Güter der Klasse {} werden jeden Monat geprüft.",
        ),
        (
            "¿Cada cuánto se revisan las botellas de acetileno?",
            "Las botellas de acetileno se guardan con el código HZ-14.",
            "Los productos {} se revisan cada mes.",
        ),
        (
            "Как часто проверяют баллоны с ацетиленом?",
            "Баллоны с ацетиленом хранятся под кодом HZ-14.",
            "Грузы {} проверяют каждый месяц.",
        ),
        ("乙炔气瓶多久检查一次？", "乙炔气瓶按代码HZ-14存放。", "{}类货物每月检查一次。"),
    ],
    ids=["de", "es", "ru", "zh"],
)
def test_in_another_language_hops_only_add_to_one_search(question, near, far):
    search = keyword_search([near, *(far.format(f"HZ-{number}") for number in range(30, 13, -1))])
    once, found = texts(search(question)), texts(gather(question, search).sources)
    assert found[: len(once)] == once
    assert far.format("HZ-14") in found[len(once) :]


_TEXTS = st.lists(
    st.sampled_from(
        [*'|`"(),.?\n\t-:', " ", " and ", " or ", "HZ-14", "Oslo", "the", "乙炔", "İ", "\ud800"]
    )
    | st.text(max_size=5),
    max_size=14,
).map("".join)


@settings(max_examples=100)
@given(_TEXTS, st.lists(_TEXTS, max_size=4), st.sampled_from(["retrieve", "decompose"]))
def test_whatever_the_texts_each_passage_found_is_a_source_once(message, passages, force):
    search = Search(lambda query: passages[len(query) % 2 :])
    answer = Pipeline(retriever=search, router=router_with()).gather(message, force=force)
    found = {text for query in search.questions for text in search.find(query)}
    assert sorted(texts(answer.sources)) == sorted(found)
    assert len(search.questions) <= 6


def test_passages_whose_store_gives_none_for_metadata_are_followed_and_saved():
    search = keyword_search()
    answer = gather(BRIDGE, lambda query: [Passage(p.text, metadata=None) for p in search(query)])
    assert texts(answer.sources[:2]) == list(holding(LINK))
    assert answer.to_dict()["sources"][0]["metadata"] == {}


def test_the_work_grows_no_faster_than_the_passages(monkeypatch):
    def comparisons(count):
        calls, share = [], features.share
        with monkeypatch.context() as patched:
            patched.setattr(features, "share", lambda *given: calls.append(1) or share(*given))
            found = [f"Slots go to `dock-sync` in bay {number}." for number in range(count)]
            gather(BRIDGE, Search(lambda _: found), halting={"t_max": 1})
        return len(calls)

    assert comparisons(200) <= 12 * comparisons(20)


def test_a_ranker_of_another_format_is_refused(tmp_path):
    path = tmp_path / "hops.json"
    path.write_text(json.dumps(json.loads(SHIPPED.read_text("utf-8")) | {"format": 2}))
    with pytest.raises(ValueError, match="format 2"):
        load_ranker(path)
