"""The meter, built as users build it, in real Chromium, beside live Python."""
# ruff: noqa: E402

import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from outside import needs

needs(find_spec("playwright"), "The meter's tests need: pip install -r meter/requirements.txt")
from meter import browser, build, serve
from meter.patterns import for_javascript

needs(browser.find_chromium(), "The meter's tests need Chromium, on PATH or named in CHROMIUM.")
needs(shutil.which("npm"), "The meter's tests need npm.")

from golden import INT8_TOLERANCE
from lag_router._scoring.model import Session
from lag_router._scoring.wrappers import own_words
from lag_router._text import MAX_CHARACTERS
from tests.routing.test_wrappers import MESSAGES, THE_PERSONS_OWN, WRAPPERS

PHONE = 390
ROUTED_LANGUAGES = [
    *("Who founded the firm that makes the Atlas-7?", "¿Cuánto cuesta el plan?", "Wie geht das?"),
    *("Écris un poème", "Qual é o prazo?", "Dov'è la fattura?", "Wat kost het?", "Где мой заказ?"),
    *(
        "比较基础版和专业版的价格。",
        "請求書はどこですか？",
        "보일러 압력",
        "ما هو الضغط؟",
        "दबाव क्या है।",
    ),
]
UNREADABLE = "Πόσο κοστίζει το πρόγραμμα;"
# Long words make few tokens, so these are quick to score.
TOO_LONG = "Read this. " + "international " * 600 + "Who owns it? Tell me."
AWKWARD = [
    *("", " \n\t", "\u200b\ufeff", "\x1c\x85", "\0", "\u00a0hello\u3000", "???", "\u0301"),
    *("Hi, thanks!", "what’s up 👋", "👍🏽", "hié", "ＨＥＬＬＯ", "👍" * 80, "👍" * 81),
    *("cafe\u0301 İstanbul ﬁle ½ ΟΔΟΣ", "a\x1fb\x85c\u2028d\ufeffe\u200bf", "𠮷𠮷 x𠀀y a▁b"),
    *("lone \ud800 surrogate", "[ start] constructor __proto__", "Start" + " " * 20_000 + "end"),
    *("/think", "/quick Who wrote Emma?", "/quick send a poem", "/QUICK: hi", "/undefined"),
    *(UNREADABLE, "Gdzie jest moja faktura za marzec?", "word " * 128, "word " * 129, TOO_LONG),
    "international。international。\n\n" * 40,
    f"<context>{'plan: pro. ' * 2000}</context>\nWhat is the refund window?",
]
ASKED, TOLD = "What is the Gold plan?", "The Gold plan is our top tier, with phone support."
OPTIONS = "Which plan do you mean?\n1. The Gold plan\n2. The Straße plan"
EXCHANGES = [
    ("How much does it cost?", ASKED, TOLD),
    ("and is GOLD cheaper by the year?", f"[09:15] @helpdesk {ASKED}", ""),
    ("How much does it cost?", "", f"<think>They mean Silver.</think>\n{TOLD} `<think>`"),
    ("How much does it cost?", ASKED, f"They mean Silver.</think>{TOLD} <think>and"),
    ("Can you fix it?", ASKED, f"{TOLD} " * 20),
    ("Who wrote Emma?", ASKED, TOLD),
    ("它多少钱？", "黄金套餐是什么？", "黄金套餐是我们的最高级别，包含𠮷电话支持。"),
    ("Und in Österreich?", "Wie lange dauert der Versand?", "In Deutschland zwei Tage."),
    (UNREADABLE, ASKED, TOLD),
    (UNREADABLE, "", TOLD),
    *((pick, "What does it cost?", OPTIONS) for pick in ("the second one", "第一个", "٢", "3")),
    *((reply, ASKED, f"{TOLD} Shall I look up its price?") for reply in ("yes", "ok, thanks")),
    *((reply, "Book a room", "Is it for today?") for reply in ("no", "sure", "thanks")),
    ("yes", "hi", "Hello! How can I help?"),
    ("Who wrote Emma?", "/quick", "Done."),
]
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><i>it</i> &amp;'

# Keeps what goes into the page's model, and what comes out.
RECORD_RUNS = """async () => {
    const { prototype } = (await import('./onnxruntime/ort.wasm.bundle.min.mjs')).InferenceSession;
    const { run } = prototype;
    const lists = tensors => Object.fromEntries(
        Object.entries(tensors).map(([name, { data }]) => [name, Array.from(data, Number)]));
    window.runs = [];
    prototype.run = async function (inputs) {
        const given = lists(inputs), outputs = await run.call(this, inputs);
        runs.push([given, lists(outputs)]);
        return outputs;
    };
}"""
DECIDE = """async json => {
    runs.length = 0;
    return JSON.stringify([await (await import('./policy.js')).decide(...JSON.parse(json)), runs]);
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serve.serving(build.build(tmp_path_factory.mktemp("meter"))) as address:
        yield address


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def page(chromium, site):
    """At phone width. Whatever the tests do, it must stay at home and log no error."""
    page = chromium.new_page(
        viewport={"width": PHONE, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
    )
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    browser.load(page, site).evaluate(RECORD_RUNS)
    assert all(url.startswith(site) for url in requested)
    requested.clear()
    yield page
    assert (requested, errors) == ([], [])


@pytest.fixture
def both(page, router, monkeypatch):
    """The page's decision and Python's.

    The two runtimes round differently, which can tip a score over a threshold. So once the model's
    inputs prove the same and its outputs close, Python carries on with the page's outputs.
    """
    runs, run = [], Session.run

    def replay(session, rows):
        assert rows == [inputs for inputs, _ in runs]
        names = ("scores", "features", "picks", "languages")
        theirs = [[np.array(outputs[name]) for name in names] for _, outputs in runs]
        for (scores, _, picks, languages), own in zip(theirs, run(session, rows), strict=True):
            assert scores == pytest.approx(own[0], abs=0.5, rel=0.1)  # logits, as are the picks
            assert picks == pytest.approx(own[2], abs=0.5, rel=0.1)
            assert languages == pytest.approx(own[3], abs=0.1)
        return [(scores.tolist(), *others) for scores, *others in theirs]

    def decide(text, user="", assistant=""):
        earlier = {"user": user, "assistant": assistant}
        ours, runs[:] = json.loads(page.evaluate(DECIDE, json.dumps([text, earlier])))
        history = [{"role": role, "content": said} for role, said in earlier.items() if said]
        return ours, router.route(text, history)

    monkeypatch.setattr(Session, "run", replay)
    return decide


def enter(page, text, user="", assistant=""):
    for box, value in (("#user", user), ("#assistant", assistant), ("#message", text)):
        page.fill(box, value)
    page.wait_for_selector(browser.SETTLED, timeout=120_000)


def flags_on(page):
    return tuple(page.locator("#flags code").all_inner_texts())


def gauges_on(page):
    return page.locator(".dial b").all_inner_texts()


@pytest.mark.parametrize(
    "texts",
    [*((text,) for text in (*ROUTED_LANGUAGES, *AWKWARD)), *EXCHANGES],
    ids=lambda texts: ascii(texts[0][:30]),
)
def test_the_page_decides_as_python_does(both, texts):
    ours, python = both(*texts)

    assert (ours["route"], ours["reason"]) == (python.route, python.reason)
    assert (tuple(ours["flags"]), ours["query"]) == (python.flags, python.query)
    assert ours["confidence"] == pytest.approx(python.confidence)
    assert ("trace" in ours) == (python.confidence is not None)
    if trace := ours.get("trace"):
        weighted = {part["name"]: part["weighted"] for part in trace["parts"]}
        assert weighted | {"total": trace["load"]} == pytest.approx(python.complexity.model_dump())
        assert trace["difficulty"] == pytest.approx(python.difficulty)


def test_the_page_takes_off_the_wrappers_that_python_does(page):
    texts = [wrapper.format(text) for wrapper in WRAPPERS for text in (*MESSAGES, "😀 " * 800)]
    texts += THE_PERSONS_OWN
    texts += [recased(text) for text in texts for recased in (str.upper, str.lower)]
    peel = "async texts => texts.map((await import('./wrappers.js')).ownWords)"
    assert page.evaluate(peel, texts) == list(map(own_words, texts))


def test_a_pattern_that_javascript_would_read_otherwise_stops_the_build():
    with pytest.raises(SystemExit, match="must learn"):
        for_javascript(re.compile("^line", re.MULTILINE))


def test_typing_shows_the_decision_for_the_latest_text_and_its_exchange(page, both):
    text = "How much does it cost?"
    enter(page, "", ASKED, TOLD)
    page.keyboard.type(text)
    page.wait_for_selector(browser.SETTLED)

    ours, python = both(text, ASKED, TOLD)
    assert (page.inner_text("#route"), flags_on(page)) == (python.route, python.flags)
    assert page.inner_text("#query") == python.query
    confidence = int(page.inner_text("#confidence").partition("%")[0])
    assert confidence == pytest.approx(100 * python.confidence, abs=1)
    # A name means one number, on its gauge and in the table.
    for name, value in (*ours["trace"]["signals"].items(), ("load", python.complexity.total)):
        row = page.locator("tr", has=page.locator(f"th:text-is('{name}')"))
        assert page.get_by_role("meter", name=name).inner_text() == f"{value:.2f}"
        assert row.locator("td").first.inner_text() == f"{value:.2f}"


def test_the_gauges_show_pythons_signals_and_threshold(page, router):
    enter(page, "Who wrote Middlemarch?")
    trace = router.scorer.trace("Who wrote Middlemarch?")
    for name, tolerance in INT8_TOLERANCE.items():
        shown = float(page.get_by_role("meter", name=name).inner_text())
        assert shown == pytest.approx(getattr(trace.raw, name), abs=tolerance)
    assert page.locator("#tokens code").all_inner_texts() == list(trace.tokens)
    assert page.inner_text("#load").split()[-3:] == ["τ", "=", str(router.config.schedule(0))]


@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_box_shows_no_verdict(page, text):
    enter(page, "Who wrote Emma?")
    enter(page, text, ASKED, TOLD)
    assert (page.inner_text("#route"), flags_on(page), gauges_on(page)) == ("", (), ["–"] * 4)
    assert page.locator("[aria-current=true], #decision:visible, #trace:visible").count() == 0


def test_text_that_the_model_cannot_read_shows_a_warning_and_no_figure(page):
    enter(page, UNREADABLE)
    assert flags_on(page) == ("unknown_language",)
    assert page.is_visible("#verdict.doubtful")
    assert not re.search(r"\d", page.inner_text("#verdict") + "".join(gauges_on(page)))
    assert page.is_hidden("#trace")


def test_an_ambiguity_that_was_set_aside_is_not_shown_as_measured(page):
    enter(page, "Can you fix it?", ASKED, f"{TOLD} " * 20)
    assert page.get_by_role("meter", name="ambiguity").inner_text() == "–"
    assert "set aside" in page.inner_text("#ambiguity")


def test_a_huge_paste_stays_out_of_the_box_and_is_routed_whole(page, both):
    pasted, typed = "international\n" * 75_000, "What does the guide say?"
    enter(page, "")
    page.evaluate("text => navigator.clipboard.writeText(text)", pasted)
    page.keyboard.press("ControlOrMeta+V")
    page.keyboard.type(typed)
    page.wait_for_selector(browser.SETTLED, timeout=120_000)

    assert re.fullmatch(rf"⟦long paste \d+⟧{re.escape(typed)}", page.input_value("#message"))
    _, python = both(pasted + typed)
    assert (page.inner_text("#route"), flags_on(page)) == (python.route, python.flags)
    assert page.text_content("#query") == python.query
    assert f"{MAX_CHARACTERS:,} characters" in page.inner_text("#verdict.doubtful")


def test_a_newer_text_calls_off_the_scoring_of_a_long_one(page):
    enter(page, "")
    page.evaluate(
        """async () => {
            const type = text => {
                message.value = text;
                message.dispatchEvent(new Event('input', { bubbles: true }));
            };
            runs.length = 0;
            type('a 1 '.repeat(2000));  // over thirty windows
            while (!runs.length) await new Promise(resolve => setTimeout(resolve));
            type('hello');
        }"""
    )
    page.wait_for_selector(browser.SETTLED)
    assert page.inner_text("#query") == "hello"
    assert page.evaluate("runs.length") < 5


def test_typed_markup_stays_text(page, both):
    enter(page, MARKUP)
    assert page.inner_text("#query") == both(MARKUP)[1].query
    assert "<img" in page.inner_text("#query")
    assert page.title() == "lag-router meter"
    assert page.locator("body :is(img, script, i)").count() == 0


def test_the_keyboard_reaches_every_example_and_the_working(page, both):
    page.focus("#message")
    for example in page.locator("#examples button").all_inner_texts():
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector(browser.SETTLED)
        texts = [page.input_value(box) for box in ("#message", "#user", "#assistant")]
        assert texts[0] == example
        assert page.inner_text("#route") == both(*texts)[1].route
    page.keyboard.press("Tab")
    for is_open in (False, True):
        page.keyboard.press("Space")
        assert page.is_visible("#terms") == is_open


@pytest.mark.parametrize("width", [320, PHONE])
def test_nothing_is_cut_off_at_a_phones_width(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    enter(page, f"Compare it with {'x' * 100} and " + "-".join(["that"] * 20), ASKED, TOLD)
    cut_off = """width => [...document.querySelectorAll('body, body *:not(svg *)')]
        .filter(each => each.getBoundingClientRect().right > width
            || each.scrollWidth > each.clientWidth + 1)
        .map(each => each.outerHTML.slice(0, 80))"""
    assert page.evaluate(cut_off, width) == []


def test_a_model_that_fails_to_load_is_reported_on_the_page(chromium, site):
    page = chromium.new_page()
    page.route("**/model.onnx", lambda route: route.fulfill(status=404))
    assert "model.onnx gave status 404" in browser.load(page, site).inner_text("#reason")


def test_a_package_that_is_not_the_pinned_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "DOWNLOADS", tmp_path)
    name = build.PACKAGES["onnxruntime"].name.replace("@", "-")
    Path(tmp_path, f"{name}.tgz").write_bytes(b"something else")
    with pytest.raises(SystemExit, match="not the pinned"):
        build.build(tmp_path / "site")
