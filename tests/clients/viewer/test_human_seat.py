"""Playing a seat from the page."""

import contextlib
import itertools
import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, TOUCH_SCREEN, check_accessibility
from tests.clients.viewer.support import (
    URL_PATTERN,
    build_replay,
    connect_scripted_seat,
    expect_scores,
    expect_turn,
    filter_events,
    get_job_radio,
    go_to_end,
)
from tests.proxy import FaultyProxy
from tests.support import BackgroundCommand, start_host


@contextlib.contextmanager
def play_as_human(page, directory, game, *bots, **keys):
    """Run `cogmatch play`, and open its seat in `page`. The server keeps running after the match."""
    (directory / "config.json").write_text(json.dumps({"shutdown_grace_seconds": 600} | keys))
    options = "--config", "config.json", "--replay", "replay.json"
    with BackgroundCommand("play", game, "human", *bots, *options, cwd=directory) as play:
        page.goto(play.wait_for(URL_PATTERN)[0])
        yield


def click_send(page):
    page.get_by_role("button", name="Send order").click()


def read_saved_orders(directory):
    """Return slot 0's orders in the saved replay, and assert that the fallback played none."""
    replay = json.loads((directory / "replay.json").read_text())
    assert replay["results"]["invalid"][0] == replay["results"]["fallbacks"][0] == 0
    return [turn["orders"][0]["order"] for turn in replay["turns"]]


def test_a_whole_match_of_factory_commons_with_a_reload(page, tmp_path):
    with play_as_human(page, tmp_path, "factory-commons"):
        expect(page.locator("#guide")).to_contain_text("takes 16 off the machine's cap")
        expect(page.locator("#clock")).to_have_text("No clock")
        get_job_radio(page, "Maintain").check()
        page.get_by_role("radio", name="Blue").check()
        page.get_by_label("Say").fill("I will keep it running")
        page.get_by_role("button", name="Send order").dblclick(delay=60)
        for turn in range(2, 16):
            expect_turn(page, turn)
            if turn == 4:
                page.reload()
                expect_turn(page, turn)
            if turn == 15:
                get_job_radio(page, "Strip").check()
            click_send(page)
        expect(page.locator(".seat .name")).to_have_text(["human", "steward", "steward"])
        go_to_end(page)
        expect(page.locator("#ending")).to_contain_text("The match ran its full 15 shifts")
    expect_scores(page, json.loads((tmp_path / "replay.json").read_text())["results"]["scores"])
    orders = read_saved_orders(tmp_path)
    assert orders[0] == {"job": "maintain", "cube": "blue", "say": "I will keep it running"}
    assert orders[1:] == [{"job": job, "cube": "blue", "say": ""} for job in ["maintain"] * 13 + ["strip"]]


@pytest.mark.slow
def test_a_whole_match_of_fruit_market_on_a_phone_mirroring_what_is_offered(open_page, tmp_path):
    page, mirrored = open_page(viewport=PHONE, **TOUCH_SCREEN), {}
    with play_as_human(page, tmp_path, "fruit-market", seed=1):
        expect(page.locator("#order")).to_contain_text("You grow bananas and crave apples")
        expect_scores(page, "0???????")
        for turn in range(1, 13):
            expect_turn(page, turn)
            if turn == 2:
                get_job_radio(page, "Market").check()
                page.get_by_role("radio", name="East").check()
                page.get_by_role("radio", name="Make an offer").check()
                page.get_by_label("How many to give").select_option("6")
                page.get_by_label("Say").fill("six for three")
                check_accessibility(page)
            if turn == 3:
                go_to_end(page)
                expect(page.locator(".seat").first).to_contain_text("6 bananas for 3 applessix for three")
            offers = page.locator(".mirrors li:has(button)")
            if turn > 2 and offers.count():
                mirrored[turn] = re.search(
                    r"gives (\d) (\w+?)s? for (\d) (apple|banana)", offers.first.inner_text()
                )
                offers.first.get_by_role("button").click()
                assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            click_send(page)
        expect(page.locator("#everyone")).to_contain_text("Seeing as Ash")
        go_to_end(page)
        expect(page.locator("#ending")).to_contain_text("The match ran its full 12 rounds")
    orders = read_saved_orders(tmp_path)
    assert orders[0] == {"job": "harvest", "eat": "any", "offer": None, "say": ""}
    assert (orders[1]["stall"], orders[1]["offer"]["give"]) == ("east", {"fruit": "banana", "n": 6})
    assert mirrored
    for turn, offer_match in mirrored.items():
        give, want = (
            {"fruit": offer_match[4], "n": int(offer_match[3])},
            {"fruit": offer_match[2], "n": int(offer_match[1])},
        )
        assert orders[turn - 1]["offer"] == {"give": give, "want": want}


def test_a_seat_sees_who_worked_the_machine_although_it_is_sent_no_events(page, tmp_path):
    replay = build_replay("factory-commons", {"job": "operate"}, "stripper", "steward", strip_cap_loss=5)
    verbs = {"press": "presses", "strip": "strips", "fix": "repairs", "eat": "eats"}
    with play_as_human(page, tmp_path, "factory-commons", "stripper", strip_cap_loss=5):
        for turn in range(1, 5):
            click_send(page)
            expect_turn(page, turn + 1)
            go_to_end(page)
            lines = [
                re.compile(rf"{replay['setup']['aliases'][event['seat']]} {verbs[event['k']]}.*{event['t']}$")
                for event in filter_events(replay, *verbs)
                if event["t"] < 60 * turn
            ]
            expect(page.locator("#feed li")).to_have_text(lines[::-1][:8])


def test_the_keyboard_alone_gives_one_order_for_each_press_of_enter(page, tmp_path):
    with play_as_human(page, tmp_path, "factory-commons", shifts=2):
        expect_turn(page, 1)
        page.get_by_label("Say").focus()
        page.keyboard.down("Enter")
        expect_turn(page, 2)
        expect(page.locator("#send")).to_be_enabled()
        page.keyboard.down("Enter")  # It is still held, and repeats.
        page.keyboard.up("Enter")
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("Finished")
    assert [order["job"] for order in read_saved_orders(tmp_path)] == ["operate", "strip"]


def test_a_second_enter_does_not_order_the_next_turn(page, tmp_path):
    page.clock.install()
    with play_as_human(page, tmp_path, "factory-commons", shifts=2):
        page.get_by_label("Say").fill("once")
        page.clock.pause_at(page.evaluate("Date.now() / 1000") + 2)
        page.keyboard.press("Enter")
        expect_turn(page, 2)
        page.clock.run_for(150)
        page.keyboard.press("Enter")
        page.clock.run_for(500)
        get_job_radio(page, "Eat").check(force=True)
        page.get_by_label("Say").press("Enter")
        expect(page.locator("#status")).to_have_text("Finished")
    orders = read_saved_orders(tmp_path)
    assert [(order["job"], order["say"]) for order in orders] == [("operate", "once"), ("eat", "")]


def test_the_hints_match_what_the_engine_then_does(page, tmp_path):
    with play_as_human(page, tmp_path, "factory-commons", "stripper", num_agents=2, either_or=True):
        expect(page.locator("#order-goal")).to_contain_text("each banana that a cog eats or banks is a point")
        expect(get_job_radio(page, "Strip")).to_have_accessible_name(
            re.compile("again and again.* up to 80 off the cap for good, which scraps the machine")
        )
        get_job_radio(page, "Idle").check()
        click_send(page)
        expect_turn(page, 2)
        expect(get_job_radio(page, "Operate")).to_have_accessible_name(re.compile("Presses are locked out"))
    replay = build_replay(
        "factory-commons", {"job": "strip"}, {"job": "operate"}, {"job": "operate"}, shifts=2
    )
    caps = [100, *(event["cap"] for event in filter_events(replay, "shift"))]
    assert 16 < max(before - after for before, after in itertools.pairwise(caps)) <= 80


@pytest.mark.slow
def test_a_seat_with_a_clock_survives_a_drop_and_gives_way_to_another_tab(open_page, tmp_path):
    first, second = open_page(), open_page()
    keys = {"num_agents": 2, "either_or": True, "order_timeout_seconds": 600}
    with start_host(tmp_path, "factory-commons", **keys) as host, FaultyProxy(host.urls[0]) as proxy:
        link = f"http://{host.address}/client/player?slot=0&token="
        second.goto(link + "wrong")
        expect(second.locator("#notice")).to_contain_text("The slot or token in this link is wrong")
        first.goto(proxy.route_url(link + "secret-0"))
        expect(first.locator("#order-note")).to_contain_text("Waiting for Cotter to join")
        with connect_scripted_seat(host.urls[1]) as other:
            expect(first.locator("#clock")).to_have_text(re.compile(r"5\d\d s left|600 s left"))
            first.get_by_role("radio", name="Pink").check()
            proxy.drop_connections()
            expect(first.get_by_role("radio", name="Pink")).to_be_checked()
            click_send(first)
            expect(first.locator("#order-note")).to_contain_text("Your order is in")

            second.goto(link + "secret-0")
            expect(second.locator("#order-note")).to_contain_text("Your order is in")
            expect(second.get_by_role("radio", name="Pink")).to_be_checked()
            expect(first.locator("#notice")).to_contain_text("now played from another tab")
            other({"job": "operate", "cube": "blue"})
            expect_turn(second, 2)
            expect(second.get_by_role("radio", name="no longer be stripped")).to_be_disabled()

            first.get_by_role("button", name="Play here instead").click()
            expect_turn(first, 2)
            expect(second.locator("#send")).to_be_disabled()
