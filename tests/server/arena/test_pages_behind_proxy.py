"""Every page, at phone width and by keyboard, behind a proxy that serves the arena under a path prefix."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.arena import Arena
from tests.browser import browser, check_accessibility, open_page
from tests.support import run_cogmatch

__all__ = ["browser", "open_page"]

PREFIX = "/class"
VIEWPORT = {"width": 320, "height": 640}
BOT = "def bot(view):\n    assert view['turn'] != 7\n    return {'job': 'operate'}"
# A stripper ends the game before shift 7, and 12 matches omit each entrant once.
TOURNAMENT = 'name = "Cup"\ngame = "factory-commons"\nmatches = 12\nentrants = ["raises.py", "stripper"]'


class PrefixProxy(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(f"{PREFIX}/"):
            self.send_error(404)
            return
        response = self.server.upstream.get(self.path.removeprefix(PREFIX))
        self.send_response_only(response.status_code)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.content)


@pytest.fixture(scope="module")
def public_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arena")
    (directory / "raises.py").write_text(BOT)
    (directory / "cup.toml").write_text(TOURNAMENT)
    run_cogmatch("tournament", "cup.toml", "--data", "data", "--port", 0, cwd=directory)
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), PrefixProxy))
        url = f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        arena = stack.enter_context(Arena(directory, "--public-url", url, "--open-registration"))
        proxy.upstream = stack.enter_context(httpx.Client(base_url=arena.url, trust_env=False, timeout=60))
        threading.Thread(target=proxy.serve_forever).start()
        stack.callback(proxy.shutdown)
        yield url


def follow_link_by_keyboard(page, name):
    link = page.get_by_role("link", name=name).first.element_handle()
    for _ in range(page.locator("a, button, input").count() + 2):
        if link.evaluate("link => link === document.activeElement"):
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never focuses the link {name!r} on {page.url}")


def test_every_page_is_accessible_fits_a_phone_and_links_within_the_prefix(open_page, public_url):
    page, failed_urls = open_page(viewport=VIEWPORT), []
    page.on("response", lambda response: response.status >= 400 and failed_urls.append(response.url))
    page.goto(f"{public_url}/matches/")
    expect(page).to_have_url(f"{public_url}/matches")
    for name in "cogmatch", "Fruit Market", "Tournaments", "Cup", "raises.py", "All its matches", "Join":
        follow_link_by_keyboard(page, name)
        check_accessibility(page)
        assert page.evaluate("document.documentElement.scrollWidth") == VIEWPORT["width"], page.url
        links = page.locator("a:not([href^='https:'])").evaluate_all("links => links.map(link => link.href)")
        assert [link for link in links if not link.startswith(f"{public_url}/")] == []
    expect(page.locator("#run")).to_contain_text(f"--arena {public_url}")
    assert failed_urls == []


def test_an_error_link_opens_the_replay_at_that_turn_with_a_link_back(open_page, public_url):
    page = open_page(viewport=VIEWPORT)
    page.goto(public_url + "/")
    for name in "Cup", "raises.py", "Raised an error":
        follow_link_by_keyboard(page, name)
    expect(page.locator("#turn")).to_contain_text("hift 7 ")
    page.get_by_role("link", name="Arena").click()
    expect(page).to_have_url(public_url + "/")
