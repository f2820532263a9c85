"""The arena's pages, in a real browser."""

import contextlib
import csv
import re
import shlex
from collections import Counter
from random import Random

import httpx
import pytest
from playwright.sync_api import expect

from cogmatch.clients.static_site.exporter import SiteExporter
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.match.faults import Fault
from cogmatch.server.match.record import MatchRecord
from tests.arena import ADMIN_TOKEN, Arena, Postgres
from tests.browser import PHONE, browser, check_accessibility, open_page
from tests.clients.viewer.support import build_replay, connect_scripted_seat, expect_scores, go_to_end
from tests.support import BackgroundCommand, run_cogmatch, wait_until

__all__ = ["browser", "open_page"]

GAME = "factory-commons"
LADDER = f"/ladders/{GAME}"
SHORT_RULES = {"shifts": 3}
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
UNUSUAL_NAMES = [MARKUP, "..", "a/../b?c=d#e%2F+@ f", "\u202eright to left", "W" * 60]
UNRATED = ["new/a@1", "newer/b@1", "newest/c@1"]
HANGING_BOT = """
import threading

def bot(view):
    if view["turn"] > 1:
        threading.Event().wait()
    return {"job": "idle"}
"""
CAUSE = "a private traceback"


def seed_ladder(directory, bots, games):
    """Store synthetic results, in which `team0/bot@1` is clearly the best and the last match is a forfeit."""
    rng, names = Random(1), [f"team{n}/bot@1" for n in range(bots)]
    base_results = build_replay(GAME, **SHORT_RULES)["results"]
    completed_matches = []
    for number in range(games):
        seats = rng.sample([0, *rng.sample(range(1, bots), 2)] if number % 2 else range(1, bots), 3)
        scores = [round(rng.gauss(20 + 10 * (n % 2) if n else 60, 3)) for n in seats]
        results = base_results | {"names": [names[n] for n in seats], "scores": scores}
        if number == games - 1:
            results |= {"names": UNRATED, "ending": "forfeit"}
        faults = [Fault(seats.index(0), 2, "raised", CAUSE)] if number == 1 else []
        entry = RatedEntry(
            GAME, number, tuple(Participant(name, "remote", name) for name in results["names"])
        )
        completed_matches.append(matches.CompletedMatch(entry, GAME, {}, MatchRecord(results, b"[]", faults)))
    with open_database(directory / "data", None) as engine, engine.begin() as connection:
        for completed in completed_matches[:10]:  # Separate calls give distinct finish times.
            matches.add_completed(connection, "local", [completed])
        matches.add_completed(connection, "local", completed_matches[10:])


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arena")
    seed_ladder(directory, bots=60, games=600)
    with Arena(directory, "--ladder-rate", 0) as server:
        yield server


@pytest.fixture
def page(open_page):
    """A page with a fake clock. A Content Security Policy violation fails the test."""
    new_page, violations = open_page(), []
    new_page.on(
        "console", lambda line: "Content Security Policy" in line.text and violations.append(line.text)
    )
    new_page.clock.install()
    # Otherwise advancing the clock would time out any slow response.
    new_page.add_init_script("AbortSignal.timeout = () => new AbortController().signal")
    yield new_page
    assert not violations


def refresh_until(page, condition):
    wait_until(lambda: page.clock.fast_forward(3000) or condition(), lambda: page.inner_text("body"))


def start_tournament(arena, entrants, matches=12, **options):
    return arena.post(
        "/tournaments", game=GAME, entrants=entrants, matches=matches, config=SHORT_RULES, **options
    )["id"]


def format_estimate(estimate):
    return f"{estimate['value']:.1f} ± {estimate['margin']:.1f}"


def test_the_commands_shown_take_a_new_user_from_an_empty_arena_to_the_ladder(page, tmp_path):
    with Arena(tmp_path, "--open-registration") as arena:
        arena.issue_key("taken")
        page.goto(arena.url)
        expect(page.locator("main")).to_contain_text("Nobody has played yet")
        page.get_by_role("link", name="Enter a bot").click()
        for owner, error_text in (MARKUP, "should be 1 to 40 letters"), ("taken", "taken is taken"):
            page.get_by_label("Your name").fill(owner)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(error_text)
        page.get_by_label("Your name").fill("Team Otters")
        page.keyboard.press("Enter")
        expect(page.locator("#issued")).to_contain_text("shown only in this tab")

        page.get_by_role("link", name="Matches").click()
        page.go_back()
        page.reload()
        expect(page.locator("#issued")).to_contain_text("You are team-otters")

        page.context.grant_permissions(["clipboard-read"])
        page.locator("#run").get_by_text("Copy").click()
        assignment, _, *args = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        variable, key = assignment.split("=")
        run_cogmatch(*shlex.split(page.get_by_text(f"cogmatch new {GAME}").inner_text())[1:], cwd=tmp_path)
        page.get_by_text("Forget the key").click()
        page.reload()
        assert key not in page.content()

        page.goto(arena.url)
        with BackgroundCommand(*args, cwd=tmp_path, env={variable: key}):
            refresh_until(page, page.get_by_role("link", name="team-otters/mybot@1", exact=True).count)
            expect(page.locator("#online")).to_contain_text("team-otters/mybot@1")
        expect(page.locator("tbody .name", has=page.locator(".house"))).to_contain_text(["steward"])
        expect(page.locator("tbody .name small")).to_contain_text(["Needs more matches"] * 2)
        page.get_by_role("link", name="team-otters/mybot@1", exact=True).click()
        expect(page.locator("h1 bdi")).to_have_text("team-otters/mybot@1")

        arena.kill_server()
        refresh_until(page, page.get_by_text("The arena is not responding").is_visible)
        arena.start_server()
        refresh_until(page, page.get_by_text("The arena is not responding").is_hidden)


def test_without_open_registration_the_host_is_shown_how_to_issue_a_key(page, arena):
    page.goto(f"{arena.url}/join")
    expect(page.locator("form, #submit")).to_have_count(0)
    command = shlex.split(page.get_by_text("cogmatch keys issue").inner_text())
    run_cogmatch(*command[1:], cwd=arena.directory, env={"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN})
    assert "your_name" in [key["owner"] for key in arena.get_all_pages("/keys")]


def test_a_match_opens_in_the_viewer_and_names_its_players_only_once_it_has_finished(page, arena):
    names = [MARKUP, "Second player", "Third player"]
    match, urls = arena.open_match(players=names, order_timeout_seconds=600, **SHORT_RULES)
    row = page.locator(f'a[href="matches/{match}"]')
    with contextlib.ExitStack() as stack:
        seats = [stack.enter_context(connect_scripted_seat(url)) for url in urls]

        def play_turn():
            for seat in seats:
                seat({"job": "operate"})

        play_turn()
        for path in "/matches", "/":
            page.goto(arena.url + path)
            expect(row).to_contain_text("live")
            assert "Second player" not in page.content()
        row.click()
        expect(page).to_have_url(f"{arena.url}/matches/{match}/client/global")
        expect(page.locator("#board")).to_be_visible()
        expect(page.locator(".seat .name")).to_have_count(3)
        assert "Second player" not in page.content()
        play_turn()
        play_turn()
        results = wait_until(lambda: arena.get(f"/matches/{match}")["results"])

    page.goto(arena.url)
    expect(row.locator(".seat")).to_have_text([f"{n} {score}" for n, score in zip(names, results["scores"])])
    row.click()
    expect(page).to_have_url(f"{arena.url}/matches/{match}/client/replay")
    go_to_end(page)
    expect(page.locator(".seat .name")).to_have_text(names)
    expect_scores(page, results["scores"])


@pytest.mark.slow
def test_a_live_match_is_watched_on_the_node_that_plays_it(page, tmp_path):
    with (
        Postgres() as postgres,
        Arena(tmp_path, "--database", postgres.url) as playing,
        Arena(tmp_path, "--database", postgres.url) as other,
    ):
        match, _ = playing.open_match()
        page.goto(other.url)
        page.locator("#live a").click()
        expect(page).to_have_url(f"{playing.url}/matches/{match}/client/global")
        expect(page.locator("#title")).to_have_text("Factory Commons")


def test_an_export_has_one_page_for_each_bot(arena):
    assert 'rel="next"' in httpx.get(f"{arena.url}{LADDER}/bot?name=team0/bot@1", trust_env=False).text
    names = [name for name, _ in SiteExporter(arena.url).build_files(replay_count=0, match_ids=[])]
    bot_count = len(arena.get_all_pages(f"{LADDER}/standings"))
    assert sum(name.startswith(f"ladders-{GAME}-bot-") for name in names) == bot_count


def test_the_leaderboard_plots_and_paginates_the_standings(page, arena):
    standings = arena.get_all_pages(f"{LADDER}/standings")
    page.goto(arena.url + LADDER)
    expect(page.locator("tbody .figure")).to_have_text(
        [format_estimate(row["rating"]) for row in standings[:50]]
    )
    rows = page.locator("tbody tr")
    check_accessibility(page)
    expect(rows.first).not_to_contain_text("Tied")
    expect(rows.nth(9)).to_contain_text(f"Tied with {len(standings[9]['tied_with'])} bots, in ranks")

    def get_center_x(locator):
        return locator.evaluate(
            "e => { const box = e.getBoundingClientRect(); return box.x + box.width / 2 }"
        )

    ticks = page.locator(".axis text")
    zero, top = get_center_x(ticks.first), get_center_x(ticks.last)
    pixels_per_point = (top - zero) / float(ticks.last.text_content())
    for index in 0, 49:
        rating, row = standings[index]["rating"], rows.nth(index)
        assert get_center_x(row.locator("circle")) == pytest.approx(
            zero + rating["value"] * pixels_per_point, abs=1
        )
        width = row.locator(".span").evaluate("e => e.getBoundingClientRect().width")
        assert width == pytest.approx(2 * rating["margin"] * pixels_per_point, abs=1)

    page.get_by_text("Next page").click()
    expect(page.locator("tbody .name a")).to_have_text([row["bot"] for row in standings[50:]])
    expect(page.get_by_text("Next page")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    saved = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["bot"] for row in saved] == [row["bot"] for row in standings]


def test_a_bot_has_a_page_with_its_errors_but_never_their_causes(page, arena):
    report = arena.get(f"{LADDER}/bots/team0/bot@1")
    page.set_extra_http_headers({"Authorization": f"Bearer {ADMIN_TOKEN}"})
    page.goto(arena.url + LADDER)
    page.get_by_role("link", name="team0/bot@1").click()
    expect(page.locator(".facts")).to_contain_text(format_estimate(report["standing"]["rating"]))
    assert (
        len(page.locator(".history polyline").get_attribute("points").split()) == len(report["history"]) > 1
    )
    by_slot = [format_estimate(split["score"]) for split in report["by_slot"].values()]
    expect(page.locator("#slots tbody .figure")).to_have_text(by_slot)
    expect(page.locator(".seat.own")).to_have_count(len(report["matches"]))

    [fault] = report["faults"]
    link = page.locator("#errors li a")
    expect(link).to_contain_text(re.compile(r"Raised an error\s+shift 2"))
    expect(link).to_have_attribute("href", f"matches/{fault['match']}#seat={fault['slot']}&turn=2")
    assert fault["cause"] == CAUSE
    assert CAUSE not in page.content()

    co_players = page.locator("#co-players tbody a")
    seen = co_players.all_inner_texts()
    page.get_by_text("Next page").click()
    expect(page.get_by_text("First page")).to_be_visible()
    assert sorted(seen + co_players.all_inner_texts()) == sorted(report["by_companion"])


def test_a_bot_with_no_rated_match_is_shown_as_such(page, arena):
    page.goto(f"{arena.url}{LADDER}?cursor=60")
    expect(page.locator("tbody .name small")).to_have_text(["No rated match yet"] * 3)
    page.get_by_role("link", name=UNRATED[0]).click()
    expect(page.locator("main")).to_contain_text("Not yet rated")
    expect(page.locator(".matches")).to_contain_text("Not rated: forfeit")


def test_any_name_is_escaped_has_a_page_and_fits_a_phone(page, arena):
    entrants = [{"bot": "steward", "name": name} for name in UNUSUAL_NAMES]
    tournament = start_tournament(arena, entrants, name=f"</title>{MARKUP}")
    arena.wait_for_standings(tournament)
    page.set_viewport_size(PHONE)

    def check_page():
        expect(page.locator("main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], page.url

    for path in "/", "/matches", "/join", LADDER, "/tournaments":
        page.goto(arena.url + path)
        check_page()
    page.get_by_text(f"</title>{MARKUP}").click()
    expect(page).to_have_title(f"</title>{MARKUP} · cogmatch")
    check_page()
    for name in UNUSUAL_NAMES:
        page.locator("tbody").get_by_role("link", name=name, exact=True).click()
        page.wait_for_url(re.compile("/bot"))
        assert page.locator("h1 bdi").text_content() == name
        check_page()
        page.go_back()


def test_a_baseline_is_marked_as_house_unless_it_is_an_entrant(page, arena):
    tournament = start_tournament(arena, ["stripper", "freerider"])
    arena.wait_for_standings(tournament)
    page.goto(f"{arena.url}/tournaments/{tournament}")
    marked = page.locator("tbody .name", has=page.locator(".house")).get_by_role("link")
    expect(marked).to_have_text(["steward"])
    marked.click()
    expect(page.locator("h1 .house")).to_be_visible()


def test_a_ladders_bot_is_found_in_any_letter_case(arena):
    assert arena.get(f"{LADDER}/bots/Team0/Bot@1")["standing"]["bot"] == "team0/bot@1"
    assert "<title>team0/bot@1" in arena.anonymous.get(f"{LADDER}/bot?name=Team0/Bot@1").text


def test_a_tournament_refreshes_in_place_and_stops_when_it_has_ended(page, arena):
    arena.issue_key("absent")
    tournament = start_tournament(arena, ["steward", "stripper", {"remote": "absent/bot"}])
    page.set_viewport_size({"width": 800, "height": 250})
    page.goto(f"{arena.url}/tournaments/{tournament}")
    expect(page.locator("#offline")).to_contain_text("absent/bot")
    expect(page.locator("#progress")).to_contain_text("of 12 matches")
    page.get_by_text("Download CSV").focus()
    page.evaluate("scrollTo(0, 60)")

    arena.post(f"/tournaments/{tournament}/pause")
    refresh_until(page, page.locator(".pill.paused").count)
    expect(page.get_by_text("Download CSV")).to_be_focused()
    assert page.evaluate("scrollY") == 60

    arena.post(f"/tournaments/{tournament}/cancel")
    refresh_until(page, page.locator(".pill.cancelled").count)
    page.evaluate("window.fetches = 0; window.fetch = () => fetches++; 0")
    page.clock.run_for(30_000)
    assert page.evaluate("fetches") == 0


def test_matches_are_filtered_and_paginated_and_a_void_one_says_so(page, arena):
    match, _ = arena.open_match("fruit-market")
    arena.api.delete(f"/api/matches/{match}").raise_for_status()
    page.goto(f"{arena.url}/matches")
    filters, links = page.get_by_role("navigation", name="Game"), page.locator(".matches a")
    filters.get_by_text("Factory Commons").click()
    page.get_by_text("Next page").click()
    expect(page).to_have_url(re.compile(f"game={GAME}&cursor="))
    expected = [f"matches/{each['id']}" for each in arena.get_all_pages("/matches", game=GAME)[50:100]]
    expect(links).to_have_count(50)
    assert [link.get_attribute("href") for link in links.all()] == expected
    filters.get_by_text("Fruit Market").click()
    expect(links).to_contain_text(["void"])
    links.click()
    expect(page.locator("h1")).to_contain_text("This match is void")


def test_the_bot_filter_keeps_the_other_filters_and_each_row_shows_its_id(page, arena):
    page.goto(f"{arena.url}/matches?game={GAME}")
    page.get_by_label("Bot").fill(UNRATED[0])
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"game={GAME}&bot="))
    [match] = arena.get_all_pages("/matches", bot=UNRATED[0])
    expect(page.locator(".matches a")).to_have_text(
        [re.compile(f"{match['id'][:6]}.*ended.*{UNRATED[0]}", re.DOTALL)]
    )


def test_a_ladders_results_csv_has_a_row_per_seat_and_needs_the_admin_token(arena):
    path = f"/api{LADDER}/results.csv"
    rows = list(csv.DictReader(arena.api.get(path).content.decode("utf-8-sig").splitlines()))
    played = {row["bot"]: row["played"] for row in arena.get_all_pages(f"{LADDER}/standings")}
    assert Counter(row["bot"] for row in rows) == played
    assert arena.anonymous.get(path).status_code == 401


@pytest.mark.slow
def test_a_suspended_bot_is_not_offline_and_its_author_sees_the_reason(page, tmp_path):
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        (tmp_path / "bot.py").write_text(HANGING_BOT)
        bot_process = arena.start_bot("idle", "bot.py", "--game", GAME, "--matches", 1)
        config = {"shifts": 5, "order_timeout_seconds": 0.2}
        created = arena.post(
            "/tournaments", game=GAME, entrants=[{"remote": "idle/bot"}], matches=9, config=config
        )
        reason = bot_process.wait_for(r"Suspended until \d\d:\d\d.*?: (it hung.*?)\.")[1]

        info, [online] = arena.get(f"/tournaments/{created['id']}"), arena.get_all_pages("/lobby")
        assert (info["offline"], info["suspended"]) == ([], {"idle/bot": online["suspension"]})
        assert 300 < online["suspension"]["until"] - info["created_at"] < 400
        for path in "/", f"/tournaments/{info['id']}", f"/tournaments/{info['id']}/bot?name=idle/bot":
            page.goto(arena.url + path)
            expect(page.locator(".suspension")).to_contain_text(re.compile(f"idle/bot.* until .*{reason}"))


@pytest.mark.parametrize(
    ("path", "status", "expected_text"),
    [
        ("/ladders/chess", 404, "No such game"),
        (f"{LADDER}/bot?name=nobody", 404, "No such bot"),
        (f"{LADDER}/bot", 422, "Name: Field required"),
        (f"{LADDER}?cursor=x", 422, "Cursor: should be a valid integer"),
        ("/matches?game=<b>", 422, "&lt;b&gt;"),
        ("/matches/0123456789abcdef", 404, "No such match"),
        ("/tournaments/nothing", 404, "No such tournament"),
        ("/ladder/typo", 404, "No such page"),
    ],
)
def test_an_error_is_an_html_page(arena, path, status, expected_text):
    response = arena.anonymous.get(path, headers={"Accept": "text/html"})
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert expected_text in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_the_pages_and_the_api_page_need_no_other_host_and_work_under_a_prefix(page, arena):
    requested_urls, prefixed_url = [], f"{arena.url}/class/"
    page.on("request", lambda request: requested_urls.append(request.url))
    page.route(
        f"{prefixed_url}**",
        lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace("/class", ""))),
    )
    page.goto(f"{prefixed_url}ladders/{GAME}")
    page.get_by_role("link", name="team0/bot@1").click()
    expect(page.locator("h1 bdi")).to_have_text("team0/bot@1")

    page.get_by_role("navigation", name="Arena").get_by_text("API").click()
    page.get_by_text("List Online Bots").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"items": []')
    assert [url for url in requested_urls if not url.startswith((prefixed_url, "data:"))] == []
    assert "script-src 'self';" in arena.anonymous.get("/docs").headers["content-security-policy"]
