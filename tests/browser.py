"""Chromium for the tests. Import the fixtures with `from tests.browser import browser, open_page, page`."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
TOUCH_SCREEN = {"has_touch": True, "is_mobile": True}
# The headless shell, which is also Playwright's default, takes half the CPU time for each page.
CHROMIUM_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
AXE_SCRIPT = Path(__file__).parent.parent / "clients/viewer/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=20_000)


@contextlib.contextmanager
def launch_chromium():
    """Launch the browser on PATH, or else the one that `playwright install chromium` downloads."""
    path = next(filter(None, map(shutil.which, CHROMIUM_PROGRAMS)), None)
    with sync_playwright() as playwright:
        if not path and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("needs Chromium")
        with playwright.chromium.launch(executable_path=path) as launched:
            yield launched


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright's event loop prevents async tests from starting while it runs."""
    with launch_chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    """Opens pages with the options of `new_page`. An uncaught error in one of them fails the test."""
    pages, errors = [], []

    def open_new_page(**options):
        pages.append(browser.new_page(**{"viewport": DESKTOP} | options))
        pages[-1].on("pageerror", lambda error: errors.append(error.stack or error.message))
        return pages[-1]

    yield open_new_page
    for opened in pages:
        opened.close()
    assert not errors


@pytest.fixture
def page(open_page):
    return open_page()


def check_accessibility(page):
    """Assert that the page's current state breaks no WCAG A, WCAG AA or best-practice rule of axe-core."""
    if not AXE_SCRIPT.exists():
        pytest.skip("needs axe-core: run `npm ci --prefix clients/viewer`")
    page.evaluate(AXE_SCRIPT.read_text("utf-8"))
    violations = page.evaluate("async () => (await axe.run({ resultTypes: ['violations'] })).violations")
    problems = [
        f"{violation['id']}: {node['target']}: {node['failureSummary']}"
        for violation in violations
        for node in violation["nodes"]
    ]
    assert not problems, "\n".join(problems)
