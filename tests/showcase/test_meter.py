"""The meter, built as users build it, in real Chromium, beside live Python."""
# ruff: noqa: E402

import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from outside import needs

needs(find_spec("playwright"), "The meter's tests need: pip install -r meter/requirements.txt")
from meter import browser, build, serve

needs(browser.find_chromium(), "The meter's tests need Chromium, on PATH or named in CHROMIUM.")
needs(shutil.which("npm"), "The meter's tests need npm.")

from golden import INT8_TOLERANCE, read
from lag_router import Router
from lag_router._routing.conversation import Conversation
from lag_router._types import Signals

AWKWARD = [
    *("", " \n\t", "\u200b\ufeff", "\x1c\x85", "\0", "\u00a0hello\u3000", "???", "\u0301"),
    *("Hi, thanks!", "what’s up 👋", "👍🏽", "hié", "hi ٣", "ＨＥＬＬＯ", "hi, who wrote Emma?"),
    *("hi " * 26 + "hi", "hi " * 27 + "hi", "👍" * 80, "👍" * 81),
    *("cafe\u0301 hours", "İstanbul office, Straße 5", "ΟΔΟΣ means what", "the ﬁle’s owner’s id"),
    *("zero\u200bwidth soft\u00adhyphen", "a\x1fb\x85c\u2028d\x0be", "👨‍👩‍👧 family leave"),
    *("what is 𠮷野家", "x𠀀y", "ما هو الضغط؟", "बॉयलर का दबाव", "보일러 압력", "½ of ² of Ⅳ"),
    *("lone \ud800 surrogate", "[CLS] [UNK] ##ing", "constructor __proto__", "a" * 101),
    "Compara Apple vs Oracle, y luego los precios de ambos planes, por favor",
    "比较 Basic vs Pro 的存储限制和价格, and 哪个更好",
    *("word " * 94, "word " * 95, "😀" * 1199, "😀" * 1200, "é😀 " * 3000 + "who owns it?"),
    "Start" + " " * 20_000 + "end",
    "worker 7 timed out\n" * 50_000 + "What does the guide say about this?",
]
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><i>it</i> &amp;'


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
    page = chromium.new_page(viewport={"width": 320, "height": 640})
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    browser.load(page, site)
    assert all(url.startswith(site) for url in requested)
    requested.clear()
    yield page
    assert (requested, errors) == ([], [])


def enter(page, text):
    page.fill("#message", text)
    page.wait_for_selector(browser.SETTLED)


def without_figures(reason):
    return re.sub(r"\d\.\d\d", "#", reason)


@pytest.mark.parametrize(
    "text", [*(row["text"] for row in read()), *AWKWARD], ids=lambda text: ascii(text[:30])
)
def test_the_page_decides_as_python_does(page, router, text):
    decide = "async json => (await import('./policy.js')).decide(JSON.parse(json))"
    ours, python = page.evaluate(decide, json.dumps(text)), router.route(text)

    if trace := ours.get("trace"):
        expected = router.scorer.trace(Conversation.read(text).text).to_dict()
        for key in ("tokens", "cues", "flags"):
            assert trace[key] == expected[key]
        for signal, tolerance in INT8_TOLERANCE.items():
            assert trace["raw"][signal] == pytest.approx(expected["raw"][signal], abs=tolerance)
        weighed = router.config._weigh(Signals(**trace["raw"])).model_dump()
        assert trace["complexity"] == pytest.approx(weighed)
        if ours["route"] != python.route and "unknown_language" not in python.flags:
            # Rounding may tip a message that sits on a threshold, but the policy may not differ.
            signals = {name: lambda _, raw=raw: raw for name, raw in trace["raw"].items()}
            python = Router(**signals).route(text)

    assert ours["route"] == python.route
    assert without_figures(ours["reason"]) == without_figures(python.reason)


def test_typing_shows_the_latest_texts_route_gauges_and_trace(page, router):
    text = "Who wrote Middlemarch?"
    enter(page, "")
    assert page.inner_text("#route") == "clarify"
    assert page.is_hidden("#trace")

    page.keyboard.type(text)
    page.wait_for_selector(browser.SETTLED)
    trace = router.scorer.trace(text)
    assert page.inner_text("#route") == router.route(text).route
    assert page.locator("#tokens code").all_inner_texts() == list(trace.tokens)
    for name, value in (*trace.raw._asdict().items(), ("total", trace.complexity.total)):
        shown = page.get_by_role("meter", name=name).inner_text()
        assert float(shown) == pytest.approx(value, abs=INT8_TOLERANCE.get(name, 0.1))
    assert page.inner_text("#total").split()[-3:] == ["τ", "=", str(router.config.schedule(0))]


def test_typed_markup_stays_text(page, router):
    enter(page, MARKUP)
    assert page.title() == "lag-router meter"
    assert page.locator("body :is(img, script, i)").count() == 0
    tokens = page.locator("#tokens code").all_inner_texts()
    assert tokens == list(router.scorer.trace(MARKUP).tokens)
    # Tokens are too short to hold a tag, so give the view a whole one in every field.
    page.evaluate(
        """async text => {
            const { trace } = await (await import('./policy.js')).decide(text);
            Object.assign(trace, { tokens: [text], flags: [text], cues: [{ kind: text, text }] });
            (await import('./view.js')).show({ route: text, reason: text, trace });
        }""",
        MARKUP,
    )
    assert page.locator("body :is(img, script, i)").count() == 0
    assert page.inner_text("#reason") == page.inner_text("#tokens") == MARKUP


def test_the_keyboard_reaches_every_example_and_the_trace(page, router):
    page.focus("#message")
    for example in page.locator("#examples button").all_inner_texts():
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector(browser.SETTLED)
        assert page.input_value("#message") == example
        assert page.inner_text("#route") == router.route(example).route
    page.keyboard.press("Tab")
    for is_open in (False, True):
        page.keyboard.press("Space")
        assert page.is_visible("#tokens") == is_open


def test_nothing_spills_over_a_phones_width(page):
    enter(page, f"Compare it with {'x' * 300} and " + "-".join(["that"] * 40))
    assert page.evaluate("document.documentElement.scrollWidth") == 320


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
