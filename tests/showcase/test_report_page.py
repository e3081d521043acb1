"""The report's page, in real Chromium."""
# ruff: noqa: E402

from importlib.util import find_spec

from outside import needs

needs(find_spec("playwright"), "The page's test needs: pip install -r meter/requirements.txt")
from meter import browser

needs(browser.find_chromium(), "The page's test needs Chromium, on PATH or named in CHROMIUM.")

from lag_router import tuning
from scripted import MESSAGES, turns

LONG = "x" * 300


def test_it_fits_a_phone():
    rows = [{"text": text, "route": route} for route, text in MESSAGES.items()]
    rows += [{"text": f"Who is {LONG}?", "route": "direct", "history": turns(LONG, LONG)}]
    shadowed = {"route": "hand_over_to_a_person", "lag_route": "direct", "source": LONG}
    rows += [{"text": "hi", "old_ms": 12345.6, "lag_ms": 2, "lag_source": "faq", **shadowed}]
    report = tuning.evaluate(rows, prices={"cheap": (150, 600), "capable": (2500, 10_000)})
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport={"width": 390, "height": 800})
        page.set_content(report.model_copy(update={"files": [LONG]}).to_html())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
