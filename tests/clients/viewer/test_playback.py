"""Watching a replay, here as an export opened from disk."""

import re

from playwright.sync_api import expect

from tests.browser import DESKTOP, PHONE
from tests.clients.viewer.support import build_replay, capture_board, expect_scores, filter_events, get_frame

RUINED_FACTORY = build_replay(
    "factory-commons", "steward", "steward", "stripper", players=["Otters", "Wrens", "Voles"]
)
MARKET = build_replay("fruit-market")


def pause_clock(page):
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)  # The time must be in the future.


def test_a_replay_plays_by_itself_and_loops(show_replay, page):
    page.clock.install()
    show_replay(RUINED_FACTORY)
    expect(page.locator("#tick")).to_contain_text("Tick")
    pause_clock(page)
    page.keyboard.press("End")
    expect(page.locator("#ending")).to_be_visible()
    page.clock.run_for(9000)
    expect(page.locator("#turn")).to_have_text("Shift 1 of 15")
    expect(page.get_by_label("Pause")).to_be_visible()


def test_cogs_move_between_ticks(show_replay, page):
    page.clock.install()
    show_replay(RUINED_FACTORY, "tick=5")
    pause_clock(page)
    page.keyboard.press("Space")
    pictures = set()
    for _ in range(3):
        page.clock.run_for(20)
        pictures.add(capture_board(page))
    expect(page.locator("#tick")).to_have_text("Tick 5")
    assert len(pictures) == 3


def test_a_link_shows_the_factory_at_its_tick(show_replay, page):
    strip = filter_events(RUINED_FACTORY, "strip")[2]
    show_replay(RUINED_FACTORY, f"tick={strip['t']}")
    frame = get_frame(RUINED_FACTORY, strip["t"])
    expect_scores(page, frame[3:12:4])
    expect(page.locator("#overview-title")).to_have_text("The machine: WORN")
    expect(page.locator("#overview .bar b")).to_have_text([str(strip["integrity"]), str(strip["cap"])])
    expect(page.locator("#feed li").first).to_contain_text(f"Ratchet strips 3: cap falls to {strip['cap']}")
    expect(page.locator(".seat").nth(2)).to_contain_text(re.compile("Voles.*Strips3.*Strip.*override mode"))


def test_the_dial_names_the_band_that_the_engine_names(show_replay, page):
    rusting = build_replay("factory-commons", *[{"job": "idle"}] * 3, rust_period=1, ticks_per_shift=10)
    show_replay(rusting)
    for shift in filter_events(rusting, "shift")[:11]:
        page.evaluate("tick => location.hash = `tick=${tick}`", shift["t"])
        expect(page.locator("#tick")).to_have_text(f"Tick {shift['t']}")
        expect(page.locator("#overview-title")).to_have_text(f"The machine: {shift['band']}")


def test_keys_buttons_and_the_scrubber_move_through_the_match(show_replay, page):
    show_replay(RUINED_FACTORY, "tick=10")
    first, second = (event["t"] for event in filter_events(RUINED_FACTORY, "strip")[:2])
    steps = {
        "ArrowRight": 11,
        "ArrowLeft": 10,
        "n": first,
        "N": second,
        "p": first,
        "]": 60,
        "[": 0,
        "End": 179,
    }
    for key, tick in steps.items():
        page.keyboard.press(key)
        expect(page.locator("#tick")).to_have_text(f"Tick {tick}")
    page.get_by_label("Step back").click()
    expect(page.locator("#tick")).to_have_text("Tick 178")
    page.locator("#scrubber").fill("100")
    expect(page.locator("#tick")).to_have_text("Tick 100")
    page.get_by_label(f"Tick {second}: Ratchet strips").click()
    expect(page.locator("#tick")).to_have_text(f"Tick {second}")
    page.keyboard.press("+")
    expect(page.locator("#speed")).to_have_value("2")
    page.keyboard.press("Space")
    expect(page.locator("#tick")).not_to_have_text(f"Tick {second}")


def test_seeing_as_a_seat_hides_what_it_cannot_know_and_is_kept_in_a_link(show_replay, page):
    show_replay(MARKET, "tick=300")
    scores, full_board = get_frame(MARKET, 300)[6:64:8], capture_board(page)
    expect_scores(page, scores)
    page.locator(".seat").nth(1).click()
    expect_scores(page, ["?", scores[1], *"??????"])
    expect(page.locator(".say:visible")).to_have_count(1)
    assert capture_board(page) != full_board

    page.keyboard.press("c")
    link = page.locator("#link-text").input_value()
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#everyone")).to_contain_text("Seeing as Bram")
    page.keyboard.press("0")
    expect_scores(page, scores)


def test_a_link_can_be_opened_again_after_moving_away_from_it(show_replay, page):
    show_replay(MARKET, "tick=300&seat=2")
    link = page.url
    for key in ("ArrowRight", "0"):
        page.keyboard.press(key)
        page.goto(link)
        expect(page.locator("#tick")).to_have_text("Tick 300")
        expect(page.locator("#everyone")).to_contain_text("Seeing as Cedar")
        expect(page.locator("#everyone")).to_be_visible()


def test_shortcuts_still_work_after_using_the_speed_menu(show_replay, page):
    show_replay(MARKET, "tick=10")
    page.get_by_label("Speed").focus()
    page.get_by_label("Speed").select_option("4")
    for key in ("ArrowRight", "End", "1"):
        page.keyboard.press(key)
    expect(page.locator("#tick")).to_have_text("Tick 719")
    expect(page.locator("#everyone")).to_contain_text("Seeing as Ash")
    expect(page.get_by_label("Speed")).to_have_value("4")


def test_every_point_of_a_mark_leads_to_its_own_tick(show_replay, page):
    show_replay(MARKET, "tick=0")
    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        page.keyboard.press("ArrowLeft")
        clicks = page.locator("#marks button").evaluate_all(
            """marks => marks.flatMap((mark) => [0.1, 0.5, 0.9].map((fraction) => {
              const { x, y, width, height } = mark.getBoundingClientRect();
              document.elementFromPoint(x + fraction * width, y + height / 2).click();
              return [mark.ariaLabel.split(":")[0], document.getElementById("tick").textContent];
            }))"""
        )
        assert len(clicks) >= 15
        assert [actual for _, actual in clicks] == [expected for expected, _ in clicks]


def test_a_rejected_full_screen_request_is_reported(show_replay, page):
    page.add_init_script("Element.prototype.requestFullscreen = () => Promise.reject(new TypeError())")
    show_replay(MARKET)
    page.keyboard.press("f")
    expect(page.locator("#toast")).to_contain_text("did not allow full screen")


def test_the_results_describe_the_ending(show_replay, page):
    famine = build_replay("fruit-market", *[{"job": "rest"}] * 8)
    late = RUINED_FACTORY | {
        "results": RUINED_FACTORY["results"] | {"reason": "deadline", "ending": "deadline"}
    }
    unplayed = {"reason": "forfeit", "ending": "forfeit", "turns": 0, "scores": [0, 0, 0]}
    forfeit = RUINED_FACTORY | {"turns": [], "frames": [[]], "results": RUINED_FACTORY["results"] | unplayed}
    for replay, statement in [
        (RUINED_FACTORY, r"Voles \(Ratchet\) wins with 15 points.*ruined after 3 shifts: Ratchet stripped"),
        (MARKET, r"Elm wins with 135 points.*full 12 rounds\. 34 trades, at a mean of 1\.50"),
        (famine, "8 seats tie with 0 points.*Famine: after 5 rounds"),
        (late, "Time ran out after 3 shifts"),
        (forfeit, "No contest.*Forfeit"),
    ]:
        show_replay(replay, "tick=9999")
        expect(page.locator("#ending")).to_contain_text(re.compile(statement))


def test_turns_that_the_fallback_played_are_marked_in_words(show_replay, page):
    replay = build_replay("factory-commons", shifts=2)
    for slot, cause in enumerate(["absent", "late"]):
        replay["turns"][1]["orders"][slot] |= {"source": "fallback", "cause": cause}
    show_replay(replay, "tick=59")
    expect(page.locator(".fallback:visible")).to_have_count(0)
    page.get_by_label("Tick 60: The fallback plays").click()
    expect(page.locator(".fallback")).to_have_text(["Fallback: disconnected", "Fallback: late", ""])


def test_a_replay_ten_times_the_usual_length_shows_its_last_ticks(show_replay, page):
    replay = build_replay("fruit-market", unchecked_rules={"rounds": 120})
    show_replay(replay, "tick=7190")
    expect(page.locator("#turn")).to_have_text("Round 120 of 120")
    expect_scores(page, get_frame(replay, 7190)[6:64:8])
