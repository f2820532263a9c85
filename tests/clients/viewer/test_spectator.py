"""Watching a match as it is played."""

import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from cogmatch.clients import viewer
from cogmatch.server.transport.uvicorn_server import create_listener, get_address
from tests.clients.viewer.support import (
    URL_PATTERN,
    build_replay,
    connect_scripted_seat,
    drop_file,
    expect_scores,
    get_frame,
    go_to_end,
)
from tests.proxy import FaultyProxy
from tests.support import BackgroundCommand, run_cogmatch, start_host, wait_until

SEED = 2**53 + 1  # Not representable as a JavaScript number.
IDLE = {"job": "idle", "say": "resting"}


def test_an_anonymous_spectator_has_the_tape_until_the_end_and_then_keeps_its_position(page, tmp_path):
    (tmp_path / "short.json").write_text('{"rounds": 3}')
    order = {"job": "rest"}
    replay = build_replay("fruit-market", order, rounds=3, seed=SEED)
    with BackgroundCommand(
        "play", "fruit-market", "human", "--seed", SEED, "--config", "short.json", cwd=tmp_path
    ) as play:
        link = play.wait_for(URL_PATTERN)[0]
        page.goto(link.split("player")[0] + "global#tick=110&seat=2")
        expect(page.locator("#toast")).to_contain_text("Cedar's view is private until the match ends")
        expect(page.locator("#everyone")).to_be_hidden()
        assert drop_file(page, "{}")
        expect(page.locator("#toast")).to_contain_text("This page shows a live match")
        expect(page.locator("#guide")).to_contain_text("craves the other")
        with connect_scripted_seat(link.replace("http", "ws").replace("/client", "")) as seat:
            seat(order)
            seat(order)
            expect(page.locator("#tick")).to_have_text("Tick 110")
            expect(page.locator("#feed li").first).to_contain_text(re.compile(r"\w+ and \w+: \d \w+ for \d"))
            expect_scores(page, "????????")
            expect(page.locator(".seat .name").first).to_have_text("Ash")
            seat(order)
            expect(page.locator(".seat .name").first).to_have_text("human")
    expect(page.locator("#tick")).to_have_text("Tick 110")
    page.get_by_text("Seeing as Cedar").click()
    expect_scores(page, get_frame(replay, 110)[6:64:8])
    with page.expect_download() as saving:
        page.get_by_text("Save replay").click()
    assert json.loads(saving.value.path().read_text())["config"]["seed"] == SEED
    run_cogmatch("replay", saving.value.path(), "--verify", cwd=tmp_path)
    assert drop_file(page, json.dumps(build_replay("factory-commons", shifts=1)))
    expect(page.locator("#title")).to_have_text("Factory Commons")


def test_a_spectator_reconnects_after_a_drop_and_says_when_the_server_is_gone(page, tmp_path):
    keys = {"num_agents": 1, "players": ["Otters"], "order_timeout_seconds": 600}
    with (
        start_host(tmp_path, "factory-commons", **keys) as host,
        connect_scripted_seat(host.urls[0]) as seat,
        FaultyProxy(host.urls[0]) as proxy,
    ):
        page.goto(f"http://{host.address}/client/replay")
        expect(page.locator("#card-text")).to_contain_text("its match has not finished")
        url = proxy.route_url(f"http://{host.address}/client/global")
        page.goto(f"{url}?token=secret-watch#tick=30")
        seat(IDLE)
        expect(page.locator(".seat")).to_contain_text(re.compile("Otters.*Idle.*resting"))
        page.keyboard.press("c")
        expect(page.locator("#link-text")).to_have_value(f"{url}#tick=30")
        page.keyboard.press("Escape")

        proxy.drop_connections()
        seat(IDLE)
        expect(page.locator("#scrubber")).to_have_attribute("style", re.compile("--recorded: 13"))
        expect(page.locator("#notice")).to_be_hidden()
        expect(page.locator("#tick")).to_have_text("Tick 30")

        host.kill()
        expect(page.locator("#notice")).to_contain_text("The connection to the server was lost. Trying again")
        go_to_end(page)
        expect(page.locator("#tick")).to_have_text("Tick 119")


@pytest.fixture
def address():
    with create_listener() as listener:
        yield get_address(listener)


def test_a_page_finds_its_server_from_its_own_url(page, address):
    origin, sockets = f"http://{address}", []
    page.route("**", lambda route: route.fulfill(body=viewer.render_page(), content_type="text/html"))
    page.route("**/matches/7/replay.json", lambda route: route.fulfill(json=build_replay("factory-commons")))
    page.route_web_socket("**", lambda socket: sockets.append(socket))
    proxied = f"https://{address}/proxy/player?slot=1&token=t"
    for path, socket_url in {
        "global?token=a%26b": f"ws://{address}/matches/7/global?token=a%26b",
        "player?slot=2&token=t": f"ws://{address}/matches/7/player?slot=2&token=t",
        f"player?address={quote(proxied, safe='')}": proxied.replace("https", "wss"),
    }.items():
        sockets.clear()
        page.goto(f"{origin}/matches/7/client/{path}")
        wait_until(lambda: page.title() and sockets)  # Any Playwright call dispatches its pending events.
        assert sockets[0].url.split("&client=")[0] == socket_url
    sockets[-1].close(code=4001, reason="its node stopped")
    expect(page.locator("#card-text")).to_contain_text("has no result. Reason: its node stopped")
    page.goto(f"{origin}/matches/7/client/replay#turn=7")
    expect(page.locator("#tick")).to_have_text("Tick 360")
    expect(page.get_by_role("link", name="Arena")).to_have_attribute("href", f"{origin}/")
