"""The seat page on a touch screen, through network faults, deadlines and server restarts."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.arena import Arena, Postgres
from tests.browser import PHONE, TOUCH_SCREEN, check_accessibility
from tests.clients.viewer.support import (
    connect_scripted_seat,
    expect_phase,
    expect_turn,
    find_clipped_text,
    get_job_radio,
    go_to_end,
)
from tests.proxy import FaultyProxy, create_tls_context
from tests.support import BackgroundCommand, start_host, wait_until

IDLE = {"job": "idle"}
LONG_TIMEOUT_CONFIG = {"num_agents": 2, "order_timeout_seconds": 600}


@pytest.fixture
def page(open_page):
    return open_page(viewport=PHONE, ignore_https_errors=True, **TOUCH_SCREEN)


def tap_order(page, job):
    get_job_radio(page, job).tap()
    page.get_by_role("button", name="Send order").tap()


def get_played(match_url):
    """Return slot 0's job and its source in each turn of the replay."""
    turns = httpx.get(f"{match_url}/replay.json", trust_env=False).json()["turns"]
    return [(turn["orders"][0]["order"]["job"], turn["orders"][0]["source"]) for turn in turns]


def test_an_order_is_in_only_once_acknowledged_and_survives_each_network_fault(page, tmp_path):
    with (
        start_host(
            tmp_path, "factory-commons", shifts=4, shutdown_grace_seconds=600, **LONG_TIMEOUT_CONFIG
        ) as host,
        FaultyProxy(host.urls[0], create_tls_context(tmp_path)) as proxy,
    ):
        page.goto(proxy.route_url(f"http://{host.address}/client/player?slot=0&token=secret-0"))
        expect(page.locator("#order-note")).to_have_text("Waiting for Cotter to join…")
        check_accessibility(page)
        with connect_scripted_seat(host.urls[1]) as play_other_seat:
            expect_turn(page, 1)
            check_accessibility(page)
            proxy.discards_uploads = True  # The heartbeat still arrives, but no acknowledgement does.
            tap_order(page, "Maintain")
            expect(page.locator("#order-note")).to_contain_text("(Maintain)")
            expect_phase(page, "connecting")
            proxy.discards_uploads = False
            expect(page.locator("#order-note")).to_contain_text("Your order is in: Maintain")
            check_accessibility(page)

            proxy.discards_downloads = True  # The page is not told that shift 2 has opened.
            play_other_seat(IDLE)
            expect_phase(page, "connecting")
            proxy.discards_downloads = False
            expect_turn(page, 2)

            proxy.refuses_connections = True
            proxy.drop_connections()
            expect_phase(page, "connecting")
            play_other_seat(IDLE)
            tap_order(page, "Eat")
            link = page.url
            page.goto("about:blank")
            proxy.refuses_connections = False
            page.goto(link)
            expect_turn(page, 3)

            proxy.delay_seconds = 0.3
            tap_order(page, "Idle")
            expect(page.locator("#order-note")).to_contain_text("Your order is in: Idle")
            proxy.delay_seconds = 0
            play_other_seat(IDLE)
            expect_turn(page, 4)
            play_other_seat(IDLE)
            tap_order(page, "Operate")
            expect(page.locator("#save")).to_be_visible()
        jobs = ["maintain", "eat", "idle", "operate"]
        assert get_played(f"http://{host.address}") == [(job, "external") for job in jobs]


@pytest.mark.slow
def test_a_missed_turn_is_explained_and_keeps_what_was_typed(page, tmp_path):
    page.set_viewport_size({"width": 320, "height": 568})
    with start_host(tmp_path, "factory-commons", num_agents=1, order_timeout_seconds=5) as host:
        page.goto(f"http://{host.address}/client/player?slot=0&token=secret-0")
        page.get_by_label("Say").fill("still typ")
        expect(page.locator("#order-miss")).to_contain_text(
            re.compile(r"In shift \d time ran out, so the fallback bot played: \w+")
        )
        page.keyboard.type("ing")
        expect(page.get_by_label("Say")).to_have_value("still typing")
        assert find_clipped_text(page) == []
        for selector in "#clock", "#order-miss":
            expect(page.locator(selector)).to_be_in_viewport()
        go_to_end(page)
        expect(page.locator(".fallback")).to_have_text("Fallback: late")
        expect(page.locator(".say")).to_have_text("")


@pytest.mark.slow
def test_an_acknowledged_order_is_sent_again_after_a_restart(page, tmp_path):
    with Arena(tmp_path) as arena:
        created = arena.post("/matches", game="factory-commons", config={"shifts": 2} | LONG_TIMEOUT_CONFIG)
        person, other = created["seats"]
        page.goto(person["browser_url"])
        with connect_scripted_seat(other["url"]) as play_other_seat:
            tap_order(page, "Idle")
            play_other_seat(IDLE)
            expect_turn(page, 2)
            tap_order(page, "Strip")
            expect_phase(page, "accepted")
            arena.process.terminate()
            arena.process.wait()
        expect_phase(page, "connecting")
        expect(page.locator("#clock")).to_be_hidden()
        arena.start_server()
        expect(page.locator("#order-note")).to_have_text(
            "Your order is in: Strip. Waiting for Cotter to reconnect…"
        )
        with connect_scripted_seat(other["url"]) as play_other_seat:
            play_other_seat(IDLE)
            expect(page.locator("#status")).to_have_text("Finished")
        match_url = f"{arena.url}/matches/{created['id']}"
        assert get_played(match_url) == [("idle", "external"), ("strip", "external")]
        page.reload()
        expect(page.locator("#save")).to_be_visible()
        expect(page.locator("#order")).to_be_hidden()


@pytest.mark.slow
def test_a_seat_on_two_nodes_survives_a_killed_node_and_is_told_when_its_match_is_void(
    page, open_page, tmp_path
):
    with Postgres() as postgres:
        options = "--database", postgres.url, "--failover-seconds", 3, "--ladder-rate", 0
        with Arena(tmp_path, *options) as first, Arena(tmp_path, *options) as second:
            created = first.post(
                "/matches", game="factory-commons", config=LONG_TIMEOUT_CONFIG | {"num_agents": 1}
            )
            link = created["seats"][0]["browser_url"]
            page.goto(link)
            tap_order(page, "Idle")
            expect_turn(page, 2)
            other_page = open_page()
            other_page.goto(link.replace(first.url, second.url))
            expect(other_page.locator("#notice")).to_contain_text(f"being played at {first.url}")
            other_page.close()
            wait_until(lambda: postgres.execute("SELECT resumable FROM matches") == [(True,)])
            first.kill_server()
            expect_phase(page, "connecting")
            tap_order(page, "Eat")
            first.start_server()
            expect_turn(page, 3)
            go_to_end(page)
            expect(page.locator(".seat .order")).to_have_text("Eat")
            first.api.delete(f"/api/matches/{created['id']}").raise_for_status()
            expect(page.locator("#notice")).to_contain_text("This match is void, and has no result")
            expect(page.locator("#order")).to_be_hidden()
            page.reload()
            expect(page.locator("#card-title")).to_have_text("This match is void")


def test_a_page_that_reconnects_by_itself_leaves_the_seat_to_a_newer_tab(page, open_page, tmp_path):
    with (
        start_host(tmp_path, "factory-commons", **LONG_TIMEOUT_CONFIG) as host,
        FaultyProxy(host.urls[0]) as proxy,
    ):
        link = f"http://{host.address}/client/player?slot=0&token=secret-0"
        page.goto(proxy.route_url(link))
        expect_phase(page, "waiting")
        proxy.refuses_connections = True
        proxy.drop_connections()
        newer_page = open_page()
        newer_page.goto(link)
        expect_phase(newer_page, "waiting")
        proxy.refuses_connections = False
        expect_phase(page, "replaced")
        expect_phase(newer_page, "waiting")


def test_host_prints_a_browser_link_for_each_seat(page, tmp_path):
    with BackgroundCommand("host", "fruit-market", "--port", 0, cwd=tmp_path) as host:
        links = (tmp_path / host.wait_for(r"tokens are in (\S+)\s")[1]).read_text()
        browser_links = re.findall(r"http://\S+/client/player\S+", links)
        assert len(browser_links) == 8
        page.goto(browser_links[2])
        expect(page.locator("#status")).to_have_text("You are Cedar")
