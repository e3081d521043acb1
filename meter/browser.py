"""Drives the page in the machine's own Chromium, for the tests and the screenshot."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

SETTLED = "main[aria-busy=false]"


def find_chromium() -> str | None:
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    path = find_chromium()
    if path is None:
        raise SystemExit("Chromium is not on PATH. Install it, or name it in CHROMIUM.")
    with sync_playwright() as playwright:
        # Playwright turns off the browser's background networking, updates and sync itself.
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def load(page: Page, address: str) -> Page:
    page.goto(address)
    page.wait_for_selector(SETTLED, timeout=120_000)
    return page


def screenshot(address: str, path: Path) -> None:
    with chromium() as browser:
        page = browser.new_page(
            viewport={"width": 1080, "height": 600}, device_scale_factor=2, reduced_motion="reduce"
        )
        # Going through the examples warms the browser, as a few keystrokes would.
        for example in load(page, address).locator("#examples button").all():
            example.dispatch_event("click")
            page.wait_for_selector(SETTLED)
        page.screenshot(path=path, full_page=True)
