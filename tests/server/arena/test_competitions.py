"""A competition among remote bots in a real arena: its ladder, actions, files and pages."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.arena import ADMIN_TOKEN, Arena
from tests.browser import PHONE, browser, check_accessibility, open_page  # noqa: F401
from tests.support import run_cogmatch, wait_until

GAME = "factory-commons"
PATH = "/competitions/cup"
BOTS = {"ann": "steward", "bo": "stripper", "cy": "freerider", "di": "steward"}
MARKUP_NAME = "=<b>Absent</b>"
DEFINITION = {
    "name": "Cup",
    "game": GAME,
    "variants": ["fragile-plant"],
    "rank_by": "welfare",
    "config": {"order_timeout_seconds": 30},
    "roster": [*map(str.title, BOTS), MARKUP_NAME],
    "closes_at": "2040-06-01 17:00 Europe/Berlin",
    "final_matches": 48,
}


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """Its competition has finished, after some ladder matches."""
    with Arena(tmp_path_factory.mktemp("arena"), "--ladder-rate", 1200) as arena:
        arena.post("/competitions", **DEFINITION)
        for owner, baseline in BOTS.items():
            arena.start_bot(owner, baseline, "--name", "bot")
        wait_until(lambda: len(arena.get("/matches", status="finished")["items"]) >= 12)
        wait_until(lambda: sum(bool(row["rank"]) for row in list_teams(arena).values()) == len(BOTS))
        arena.open_page_text = arena.anonymous.get(PATH).text

        def close_soon():
            closes_at = (datetime.now(UTC) + timedelta(seconds=0.5)).isoformat()
            return arena.api.post("/api/competitions", json=DEFINITION | {"closes_at": closes_at}).is_success

        wait_until(close_soon)
        arena.wait_for_standings(wait_until(lambda: arena.get(PATH)["final"]))
        yield arena


def list_teams(arena):
    return {row["owner"]: row for row in arena.get_all_pages(f"{PATH}/standings")}


def read_csv(arena, path):
    return list(csv.DictReader(io.StringIO(arena.api.get(f"/api{path}").content.decode("utf-8-sig"))))


def test_the_ladder_and_the_final_follow_the_competitions_rules(arena):
    assert "Closes in " in arena.open_page_text
    assert "2040-06-01 17:00 UTC+02:00" in arena.open_page_text
    assert '{"order_timeout_seconds": 30}' in arena.open_page_text
    assert {match["variant"] for match in arena.get_all_pages("/matches")} == {"fragile-plant"}
    ranked = [row for row in list_teams(arena).values() if row["status"] == "ranked"]
    assert [row["rank"] for row in ranked] == [1, 2, 3, 4]
    welfare = [row["standing"]["welfare"]["value"] for row in ranked]
    assert welfare == pytest.approx(sorted(welfare, reverse=True))  # Two of the bots are identical.
    assert ranked[-1]["owner"] == "bo"
    assert read_csv(arena, f"{PATH}/grades.csv")[-1]["team"] == f"'{MARKUP_NAME}"


def test_the_home_page_shows_the_finals_standings(arena):
    card = arena.anonymous.get("/").text.partition('class="panel competition"')[2].partition("</section>")[0]
    teams = [row["team"] for row in list_teams(arena).values() if row["rank"]]
    assert re.findall(r'scope="row">\s*<bdi>(\w+)<', card) == teams


def test_the_log_command_needs_the_admin_token_and_the_arenas_url(arena, tmp_path):
    def get_error(url):
        env = {"COGMATCH_ADMIN_TOKEN": "mistyped"}
        args = "admin", "log", "--competition", "cup", "--arena", url
        return run_cogmatch(*args, cwd=tmp_path, env=env, status=1).stderr

    assert "the admin token is required" in get_error(arena.url)
    assert "give the URL of its home page" in get_error(arena.url + PATH)


def test_a_voided_match_stops_counting_and_is_not_played_again_but_keeps_its_replay(arena):
    final = arena.get(PATH)["final"]
    match = arena.get("/matches", tournament=final, bot=list_teams(arena)["ann"]["bot"])["items"][0]
    before = list_teams(arena)
    replay_path = f"/matches/{match['id']}/replay.json"
    arena.post(f"{PATH}/void", match=f"{arena.url}/matches/{match['id']}#seat=1", reason="overload")
    assert arena.anonymous.get(replay_path).json()["results"]["scores"] == match["results"]["scores"]
    assert arena.anonymous.get(f"/matches/{match['id']}", follow_redirects=True).status_code == 200
    assert arena.get(f"/reports/{match['id']}")[0]["turns"]
    assert f'href="matches/{match["id"]}"' in arena.anonymous.get(PATH).text.partition('id="log"')[2]
    for owner, row in list_teams(arena).items():
        if row["standing"]:
            seat_count = match["results"]["names"].count(row["bot"])
            assert row["standing"]["played"] == before[owner]["standing"]["played"] - seat_count
    assert match["id"] not in {row["match"] for row in read_csv(arena, f"/tournaments/{final}/results.csv")}
    assert (arena.get(f"/matches/{match['id']}")["status"], arena.get(PATH)["phase"]) == ("void", "finished")
    repeated = arena.api.post(f"/api{PATH}/void", json={"match": match["id"], "reason": "again"})
    assert "is void, not finished" in repeated.json()["detail"]


def test_a_disqualification_after_the_final_moves_the_others_up_and_can_be_reversed(arena):
    before, ladder_before = list_teams(arena), arena.get_all_pages(f"/ladders/{GAME}/standings")
    winner, second, *_ = before
    arena.post(f"{PATH}/disqualify", team=winner, reason="a private reason")
    after = list_teams(arena)
    assert (after[winner]["status"], after[winner]["rank"], after[second]["rank"]) == (
        "disqualified",
        None,
        1,
    )
    tied_with = [bot for bot in before[second]["standing"]["tied_with"] if bot != before[winner]["bot"]]
    ties = {"tied_with": tied_with, "tied_ranks": [[2, len(tied_with) + 1]] if tied_with else []}
    assert after[second]["standing"] == before[second]["standing"] | {"rank": 1} | ties
    final_rows = arena.get_all_pages(f"/tournaments/{arena.get(PATH)['final']}/standings")
    assert [(row["rank"], row["bot"]) for row in final_rows] == [
        (row["rank"], row["bot"]) for row in after.values() if row["rank"]
    ]
    assert winner not in {row["owner"] for row in arena.get_all_pages(f"/ladders/{GAME}/standings")}
    assert before[winner]["bot"] not in {
        row["bot"] for row in read_csv(arena, f"/ladders/{GAME}/results.csv")
    }
    assert arena.get(f"{PATH}/actions")["items"][0]["reason"] == "a private reason"
    assert (
        "a private reason" not in arena.anonymous.get(f"/api{PATH}/actions").text + arena.api.get(PATH).text
    )
    arena.post(f"{PATH}/reinstate", team=winner, reason="appeal")
    assert (list_teams(arena), arena.get_all_pages(f"/ladders/{GAME}/standings")) == (before, ladder_before)


def test_an_action_needs_the_admin_token_and_a_reason(arena):
    headers = {"Authorization": f"Bearer {arena.issue_key('ann')}"}
    for action in "extend", "disqualify", "reinstate", "void", "rotate-key":
        assert arena.anonymous.post(f"/api{PATH}/{action}", json={}, headers=headers).status_code == 401
        assert "reason is missing" in arena.api.post(f"/api{PATH}/{action}", json={}).text
    assert arena.anonymous.get(f"/api{PATH}/grades.csv", headers=headers).status_code == 401
    assert arena.anonymous.post("/api/competitions", json=DEFINITION, headers=headers).status_code == 401


@pytest.mark.slow
def test_the_commands_replace_no_file_of_the_users(arena, tmp_path):
    def run_command(*args, status=0):
        env = {"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN}
        return run_cogmatch(*args, "--arena", arena.url, cwd=tmp_path, env=env, status=status).stderr

    (tmp_path / "teams.csv").write_text("Team\nOtters\n")
    definition = (
        'game = "fruit-market"\nroster = "teams.csv"\nfinal_matches = 8\ncloses_at = 2040-01-01T00:00:00Z'
    )
    (tmp_path / "market.toml").write_text(definition)
    assert "would overwrite" in run_command("competition", "market.toml", "--keys", "teams.csv", status=1)
    assert "not a file of grades" in run_command("admin", "grades", "teams.csv", status=1)
    assert "is not empty" in run_command("export", ".", status=1)
    run_command("competition", "market.toml")
    (tmp_path / "teams.csv").write_text("Team\nOtters\nMoles\nAnn\n")
    assert "already had a key, and got no new one: ann" in run_command("competition", "market.toml")
    lines = (tmp_path / "market-keys.csv").read_text("utf-8-sig").splitlines()
    assert [row["owner"] for row in csv.DictReader(lines)] == ["otters", "moles"]
    assert "has no key for these owners: ann." in run_command("competition", "market.toml")
    (tmp_path / "market-keys.csv").unlink()
    message = run_command("competition", "market.toml")
    assert "owners: otters, moles, ann." in message and "admin rotate-key" in message

    match_id = arena.get_all_pages("/matches", status="finished")[-1]["id"]
    run_command("export", "site", "--replays", 0, "--replay", match_id)
    assert [path.name for path in tmp_path.glob("site/matches-*")] == [f"matches-{match_id}.html"]
    (tmp_path / "site/CNAME").write_text("example.org")
    run_command("export", "site", "--replays", 0)
    assert (list(tmp_path.glob("site/matches-*")), (tmp_path / "site/CNAME").exists()) == ([], True)


def test_the_page_works_by_keyboard_at_phone_width_under_a_prefix(arena, open_page):  # noqa: F811
    page = open_page(viewport=PHONE, timezone_id="America/New_York", locale="en-US")
    prefixed_url, requested_urls = f"{arena.url}/class/", []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.route(
        f"{prefixed_url}**",
        lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace("/class", ""))),
    )
    page.goto(f"{prefixed_url}competitions")
    page.locator(".competition").get_by_role("link", name="Cup").press("Enter")
    expect(page.locator("#countdown")).to_have_text("The standings are final")
    expect(page.locator(".schedule time").last).to_contain_text(re.compile("E[SD]T"))
    expect(page.locator("#teams tbody th > bdi").last).to_have_text(MARKUP_NAME)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    check_accessibility(page)
    page.locator("#teams a").first.press("Enter")
    expect(page.locator("h1")).to_contain_text(next(iter(list_teams(arena).values()))["bot"])
    assert [url for url in requested_urls if not url.startswith(prefixed_url)] == []
    page.unroute_all(behavior="ignoreErrors")


def test_the_admin_page_performs_and_logs_each_action(arena, open_page):  # noqa: F811
    page = open_page(viewport=PHONE)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{arena.url}/admin?competition=cup")
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")

    def submit_form(kind, field, value):
        control = page.locator(f"#{kind} [name={field}]")
        (control.select_option if field == "team" else control.fill)(value)
        page.locator(f"#{kind} [name=reason]").fill(f"<i>{kind}</i>")
        page.keyboard.press("Enter")

    submit_form("extend", "closes_at", "2040-06-01 17:00")
    expect(page.locator("#extend [role=alert]")).to_contain_text("needs a time zone")
    submit_form("rotate-key", "team", "di")
    expect(page.locator("output")).to_contain_text("cog_")
    headers = {"Authorization": f"Bearer {page.locator('output').inner_text().split()[-1]}"}
    assert arena.anonymous.get("/api/submissions", headers=headers).is_success
    match_id = arena.get_all_pages("/matches", status="finished")[-1]["id"]
    for kind, field, value in [
        ("void", "match", match_id),
        ("disqualify", "team", "cy"),
        ("reinstate", "team", "cy"),
        ("extend", "closes_at", "2040-06-01 17:00 UTC"),
    ]:
        submit_form(kind, field, value)
        expect(page.locator("#log li").first).to_contain_text(f"<i>{kind}</i>")
        page.wait_for_load_state()
    assert (arena.get(PATH)["phase"], arena.get(PATH)["final"]) == ("open", None)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    check_accessibility(page)
