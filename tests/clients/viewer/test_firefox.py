"""The core seat and replay flows in Firefox."""

import json

from cogmatch.clients import viewer
from tests.clients.viewer.support import build_replay, connect_scripted_seat, get_frame
from tests.firefox import launch_firefox
from tests.proxy import FaultyProxy
from tests.support import start_host

# WebDriver's key codes.
ENTER, END, ARROW_RIGHT = "\ue007", "\ue010", "\ue014"


def test_a_seat_and_a_replay_work_in_firefox(tmp_path):
    (tmp_path / "profile").mkdir()
    keys = {"num_agents": 2, "shifts": 2, "order_timeout_seconds": 600, "shutdown_grace_seconds": 600}
    with (
        launch_firefox(tmp_path / "profile") as page,
        start_host(tmp_path, "factory-commons", **keys) as host,
        FaultyProxy(host.urls[0]) as proxy,
    ):
        page.open_url(proxy.route_url(f"http://{host.address}/client/player?slot=0&token=secret-0"))
        page.wait_for_text("#order-note", "Waiting for Cotter to join")
        with connect_scripted_seat(host.urls[1]) as play_other_seat:
            page.wait_for_text("#order-title", "shift 1 of 2")
            page.click_element("[value=maintain]")
            page.click_element("#say")
            page.type_keys("fixing" + ENTER)
            page.wait_for_text("#order-note", "Your order is in: Maintain")
            page.reload_page()
            page.wait_for_text("#order-note", "Your order is in: Maintain")
            play_other_seat({"job": "idle"})
            page.wait_for_text("#order-title", "shift 2 of 2")
            page.click_element("[value=eat]")
            proxy.discards_uploads = True
            page.click_element("#send")
            page.wait_for_text("#order-note", "(Eat)")
            proxy.discards_uploads = False
            proxy.drop_connections()
            page.wait_for_text("#order-note", "Your order is in: Eat")
            play_other_seat({"job": "idle"})
            page.wait_for_text("#save", "Save replay")
        played = json.loads(page.evaluate_script("fetch('../replay.json').then((r) => r.text())")["value"])
        orders = [turn["orders"][0]["order"] for turn in played["turns"]]
        assert [(order["job"], order["say"]) for order in orders] == [("maintain", "fixing"), ("eat", "")]

        replay = build_replay("fruit-market", rounds=3)
        (tmp_path / "export.html").write_text(viewer.render_page(json.dumps(replay).encode()))
        page.open_url((tmp_path / "export.html").as_uri() + "#tick=150")
        page.wait_for_text("#tick", "Tick 150")
        page.type_keys(ARROW_RIGHT)
        page.wait_for_text("#tick", "Tick 151")
        assert page.get_text(".seat .score") == str(get_frame(replay, 151)[6])
        page.click_element(".seat:nth-child(2)")
        page.wait_for_text("#everyone", "Seeing as Bram")
        page.type_keys(END)
        page.wait_for_text("#ending", "The match ran its full 3 rounds")
