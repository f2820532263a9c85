"""The team's and the visitor's pages, at phone width, behind a proxy with a path prefix."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.arena import Arena, find_free_port
from tests.browser import DESKTOP, browser, check_accessibility, open_page
from tests.support import BackgroundCommand, require_program
from tests.uploads import FAILING_BOT, OPERATOR, Owner, play_long_match

__all__ = ["browser", "open_page"]

pytestmark = require_program("bwrap")

VIEWPORT = {"width": 320, "height": 640}
NGINX_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%d;
        location /class/ {
            proxy_pass %s/;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }
    }
}
"""


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("nginx is not installed")
    directory, port = tmp_path_factory.mktemp("arena"), find_free_port()
    public_url = f"http://127.0.0.1:{port}/class"
    options = "--public-url", public_url, "--ladder-rate", 0, "--uploads", "--visitor-matches", 2
    with contextlib.ExitStack() as stack:
        running = stack.enter_context(Arena(directory, *options))
        (directory / "nginx.conf").write_text(NGINX_CONFIG % (port, running.url))
        args = "-p", directory, "-c", "nginx.conf", "-e", "stderr"
        stack.enter_context(BackgroundCommand(*args, program=[nginx], cwd=directory)).wait_for("getrlimit")
        running.public_url = public_url
        yield running


def press_by_keyboard(page, locator):
    """Tab to `locator`, and press Enter."""
    element = locator.element_handle()
    for _ in range(200):
        if element.evaluate("element => element === document.activeElement"):
            page.keyboard.press("Enter")
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never focuses {locator} on {page.url}")


def check_page(page, arena, name):
    """Also saves screenshots in the test's directory."""
    page.wait_for_load_state()
    check_accessibility(page)
    assert page.evaluate("document.documentElement.scrollWidth") == VIEWPORT["width"]
    links = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
    assert [link for link in links if not link.startswith(f"{arena.public_url}/")] == []
    for viewport in DESKTOP, VIEWPORT:
        page.set_viewport_size(viewport)
        page.screenshot(path=arena.directory / f"{name}-{viewport['width']}.png", full_page=True)


def sign_in(page, key):
    page.get_by_label("key").fill(key)
    page.keyboard.press("Enter")


def upload_bot(page, source, status):
    submission_count = page.locator("#submissions > li").count()
    page.get_by_label("or a zip").set_input_files(
        {"name": "bot.py", "mimeType": "text/plain", "buffer": source.encode()}
    )
    press_by_keyboard(page, page.get_by_role("button", name="Upload"))
    expect(page.locator("#submissions > li")).to_have_count(submission_count + 1)
    expect(page.locator("#submissions .pill").first).to_have_text(status, timeout=60_000)


def test_a_team_signs_in_uploads_activates_challenges_and_signs_out(open_page, arena):
    owner, page = Owner(arena, "otters"), open_page(viewport=VIEWPORT)
    page.goto(f"{arena.public_url}/team")
    sign_in(page, "cog_wrong…")
    expect(page.get_by_role("alert")).to_contain_text("wrong or revoked")
    check_page(page, arena, "sign-in")
    sign_in(page, f" {owner.key} ")
    expect(page.get_by_role("heading", level=1)).to_have_text("otters")
    assert page.evaluate("document.cookie") == ""

    for source in OPERATOR, "print(2)\n" + OPERATOR:
        upload_bot(page, source, "accepted")
    upload_bot(page, "raise ValueError('<i>broken</i>')", "rejected")
    expect(page.locator("#submissions .output").first).to_contain_text("ValueError: <i>broken</i>")
    press_by_keyboard(page, page.get_by_role("button", name="Activate otters/bot@1"))
    expect(page.get_by_role("button", name="Activate otters/bot@2")).to_be_visible()
    assert owner.list_active() == ["otters/bot@1"]

    page.get_by_label("Opponent 2").select_option("otters/bot@2")
    press_by_keyboard(page, page.get_by_role("button", name="Start the match"))
    expect(page.locator("#challenges .seat")).to_have_count(3, timeout=60_000)
    expect(page.locator("#challenges")).to_contain_text("29 of 30 left")
    check_page(page, arena, "team")
    press_by_keyboard(page, page.locator("#challenges .matches a"))
    expect(page.get_by_role("navigation", name="Your seats").get_by_role("link")).to_have_count(2)

    (cookie,) = page.context.cookies()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.context.add_cookies([cookie])
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_report_opens_at_the_turn_that_went_wrong(open_page, arena):
    owner, page = Owner(arena, "beavers"), open_page(viewport=VIEWPORT)
    owner.submit(FAILING_BOT)
    match_id = play_long_match(arena, "beavers/bot", "steward")
    page.goto(f"{arena.public_url}/team/report?match={match_id}")
    sign_in(page, owner.key)
    current_turn, replay = page.locator("#turns > [aria-current]"), page.frame_locator("iframe")
    expect(current_turn).to_contain_text("<b>private-output</b> 17")
    expect(current_turn).to_contain_text("AssertionError: private-cause")
    expect(replay.locator("#turn")).to_contain_text("hift 17 ")
    assert page.locator("#turns").evaluate("list => list.scrollTop") > 0
    check_page(page, arena, "report")
    press_by_keyboard(page, page.get_by_role("link", name="Shift 3", exact=True))
    expect(replay.locator("#turn")).to_contain_text("hift 3 ")
    expect(current_turn).to_contain_text("private-output</b> 3")


def test_a_form_of_another_origin_cannot_use_the_session(open_page, arena):
    owner, page = Owner(arena, "badgers"), open_page()
    page.goto(f"{arena.public_url}/team")
    sign_in(page, owner.key)
    expect(page.get_by_role("heading", level=1)).to_have_text("badgers")
    page.goto(f"{arena.url}/healthz")  # Another port is the same site, so SameSite does not apply.
    action = f"{arena.public_url}/api/submissions?game=factory-commons&filename=bot.py"
    page.set_content(f'<form method="post" action="{action}"><input name="x" value="1"><button>Send</button>')
    with page.expect_response(action) as response:
        page.get_by_role("button").click()
    assert "cogmatch_session=" in response.value.request.all_headers()["cookie"]
    assert (response.value.status, owner.get("/submissions")["items"]) == (401, [])


def test_a_visitor_starts_a_match_and_invites_another_person(open_page, arena):
    page, second_page = open_page(viewport=VIEWPORT), open_page()
    page.goto(f"{arena.public_url}/")
    press_by_keyboard(page, page.get_by_role("link", name="Play", exact=True))
    page.get_by_label("Opponent 1").select_option("stripper")
    page.get_by_label("Opponent 2").select_option("freerider")
    page.get_by_label("People").fill("2")
    expect(page.get_by_label("Opponent 2")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Link for person 2")).to_be_visible()
    page.reload()
    check_page(page, arena, "play")
    second_page.goto(page.get_by_label("Link for person 2").input_value())
    press_by_keyboard(page, page.get_by_role("link", name="Take your seat"))
    for seat_page in page, second_page:
        expect(seat_page.locator("#turn")).to_contain_text("hift 1 ")
    assert [match["status"] for match in arena.get("/matches", status="live")["items"]] == ["running"]
