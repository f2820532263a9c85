"""The layout on each kind of screen, with the longest names and `say`, and its accessibility."""

import orjson
import pytest
from playwright.sync_api import expect

from cogmatch.clients import viewer
from cogmatch.protocol.match.config import MAX_NAME_LENGTH
from tests.browser import PHONE, TOUCH_SCREEN, check_accessibility
from tests.clients.viewer.support import build_replay, find_clipped_text, go_to_end

MARKUP = '</script><img src=x onerror="throw 1">'
NAME = MARKUP.ljust(MAX_NAME_LENGTH, "W")
SAY = MARKUP.ljust(80, "W")
OFFER = {"give": {"fruit": "banana", "n": 6}, "want": {"fruit": "apple", "n": 6}}
REPLAYS = [
    build_replay("factory-commons", {"job": "operate", "say": SAY}, players=[NAME] * 3, shifts=2),
    build_replay(
        "fruit-market", *[{"job": "harvest", "offer": OFFER, "say": SAY}] * 8, players=[NAME] * 8, rounds=2
    ),
]
SCREENS = [(320, 568), (390, 844), (568, 320), (844, 390), (768, 1024), (1280, 720)]


@pytest.mark.parametrize("replay", REPLAYS, ids=lambda replay: replay["setup"]["game"])
def test_all_text_is_readable_by_touch_and_the_controls_do_not_move(replay, open_page, tmp_path):
    (tmp_path / "export.html").write_text(viewer.render_page(orjson.dumps(replay)))
    page = open_page(**TOUCH_SCREEN)
    page.goto((tmp_path / "export.html").as_uri() + "#tick=0")
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        page.get_by_label("Go to the start").tap()
        controls_box = page.locator("#controls").bounding_box()
        page.keyboard.press("1")
        go_to_end(page)
        expect(page.locator("#ending .name")).to_have_text(replay["results"]["names"])
        expect(page.locator(".seat .name")).to_have_text(replay["results"]["names"])
        expect(page.locator(".say").first).to_have_text(SAY)
        expect(page.locator("#controls")).to_be_in_viewport(ratio=1)
        assert page.locator("#controls").bounding_box() == controls_box
        page.keyboard.press("0")
        assert find_clipped_text(page) == [], (width, height)
    expect(page.locator("img")).to_have_count(0)


def test_the_welcome_failure_replay_and_help_views_are_accessible(page, show_replay, tmp_path):
    (tmp_path / "viewer.html").write_text(viewer.render_page())
    page.goto((tmp_path / "viewer.html").as_uri())
    check_accessibility(page)
    page.set_input_files("#file", {"name": "empty", "mimeType": "text/plain", "buffer": b""})
    expect(page.locator("#status")).to_have_text("Error")
    check_accessibility(page)
    show_replay(REPLAYS[0], "tick=9999&seat=1")
    check_accessibility(page)
    page.set_viewport_size(PHONE)
    show_replay(REPLAYS[1], "tick=100")
    check_accessibility(page)
    page.keyboard.press("?")
    check_accessibility(page)
