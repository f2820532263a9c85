"""Sample replays, and helpers that read and drive the page."""

import contextlib
import dataclasses
import json
import re

from playwright.sync_api import expect
from websockets.sync.client import connect

from cogmatch.engine import GAMES
from cogmatch.engine.packing import unpack_frames
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.match.results import build_results
from cogmatch.server.match.replay import make_replay
from tests.support import TIMEOUT_SECONDS

URL_PATTERN = r"http://\S+(?=\s)"


def build_replay(game, *bots, unchecked_rules=None, **keys):
    """Each of `bots` is a baseline's name or a fixed order. The fallback baseline fills the other seats."""
    config = read_config(GAMES[game], {"seed": 1} | keys)
    config = dataclasses.replace(config, rules=dataclasses.replace(config.rules, **unchecked_rules or {}))
    state, turns = config.create_state(), []
    seat_bots = [*bots, *[config.game.fallback] * (state.seats - len(bots))]
    while not state.ending():
        orders = [
            config.game.baselines[bot](state.view(slot)) if isinstance(bot, str) else bot
            for slot, bot in enumerate(seat_bots)
        ]
        state.play_turn(orders)
        turns.append([{"order": order, "source": "external", "latency_ms": 0} for order in orders])
    replay = make_replay(config, turns, build_results(config, state, "complete", state.ending()))
    return json.loads(json.dumps(replay))


def get_frame(replay, tick):
    return unpack_frames(replay["frames"])[tick]


def filter_events(replay, *kinds):
    return [event for turn in replay["turns"] for event in turn["events"] if event["k"] in kinds]


def expect_scores(page, scores):
    expect(page.locator(".seat .score")).to_have_text([str(score) for score in scores])


def expect_turn(page, turn):
    expect(page.locator("#order-title")).to_contain_text(f" {turn} of")


def expect_phase(page, phase):
    expect(page.locator("#order")).to_have_attribute("data-phase", phase)


def get_job_radio(page, job):
    return page.get_by_role("radio", name=re.compile(rf"^(✓ )?{job}"))


def go_to_end(page):
    page.get_by_label("Go to the latest tick").click()


def capture_board(page):
    """Return the pixels of the board's foreground canvas."""
    return page.evaluate("document.getElementById('board').toDataURL()")


def find_clipped_text(page):
    """Return the text that overflows its element or the screen, and so cannot be read by scrolling down."""
    return page.locator("header *, #match *").evaluate_all(
        """elements => elements.filter((element) => {
          if (!element.textContent.trim() || !element.checkVisibility()) return false;
          if (element.closest("#timeline")) return false;
          const { overflowY } = getComputedStyle(element);
          return element.getBoundingClientRect().right > document.documentElement.clientWidth + 1
            || element.scrollWidth > element.clientWidth + 1 && !element.matches("select, #controls")
            || overflowY === "hidden" && element.scrollHeight > element.clientHeight + 1;
        }).map((element) => element.outerHTML.slice(0, 200))"""
    )


def drop_file(page, text):
    """Drop a file on the page. Return whether the page prevented the browser from navigating to it."""
    return page.evaluate(
        """text => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([text], "replay"));
          const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
          return !document.body.dispatchEvent(event);
        }""",
        text,
    )


@contextlib.contextmanager
def connect_scripted_seat(url):
    """Yield a function that waits for the next turn and sends the given order."""

    def send_order(order):
        while (message := json.loads(socket.recv(TIMEOUT_SECONDS)))["type"] != "turn":
            pass
        socket.send(json.dumps({"type": "order", "turn": message["turn"], "order": order}))

    with connect(url, subprotocols=["cogmatch.v1"], proxy=None, max_queue=None) as socket:
        yield send_order
