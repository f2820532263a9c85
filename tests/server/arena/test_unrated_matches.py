"""Challenges, visitors' matches and seat reports, through the API and the command line."""

import asyncio
import json

import pytest

from cogmatch.engine import GAMES
from tests.arena import Arena, receive_invitations
from tests.server.arena.test_sessions import Session
from tests.support import connect_seat, play_until_end, receive_message, require_program, send_order
from tests.uploads import FAILING_BOT, GAME, OPERATOR, Owner, play_long_match

pytestmark = require_program("bwrap")

STEWARD = GAMES[GAME].baselines["steward"]


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    options = "--ladder-rate", 0, "--uploads", "--visitor-matches", 1
    with Arena(tmp_path_factory.mktemp("arena"), *options) as running:
        yield running


@pytest.fixture(scope="module")
def otters(arena):
    owner = Owner(arena, "otters")
    assert [owner.submit(source)["bot"] for source in (OPERATOR, FAILING_BOT)] == [
        "otters/bot@1",
        "otters/bot@2",
    ]
    return owner


@pytest.fixture(scope="module")
def rivals(arena):
    owner = Owner(arena, "rivals")
    owner.submit(OPERATOR)
    return owner


def start_visitor_match(arena, **fields):
    return arena.anonymous.post("/api/visitor-matches", json={"game": GAME} | fields)


async def play_seat(url):
    async with connect_seat(url) as seat:
        return (await play_until_end(seat, STEWARD))["results"]


def test_a_challenge_seats_the_named_bots_and_is_not_rated(arena, otters, rivals):
    match, bots = otters.play_challenge("Otters/Bot@1", "rivals")
    assert sorted(bots) == ["otters/bot@1", "otters/bot@2", "rivals/bot@1"]
    assert (match["results"]["names"], match["results"]["fallbacks"]) == (bots, [0, 0, 0])
    assert (match["ladder"], match["tournament"]) == (False, None)
    assert arena.get(f"/ladders/{GAME}/standings")["items"] == []
    assert otters.get("/challenges")["items"][0] == {"match": match, "bots": bots}
    assert {seat["bot"] for seat in otters.get(f"/reports/{match['id']}")} == {"otters/bot@1", "otters/bot@2"}
    assert rivals.get("/outputs", match=match["id"])["items"] == rivals.get("/challenges")["items"] == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"opponents": ["otters/bot@1"]}, "nor an owner's active bot"),
        ({"opponents": ["steward"] * 3}, "3 are named, for 2 free seats"),
        ({"bot": "otters/bot@2"}, "bot: you have no version"),
        ({"game": "fruit-market"}, "bot: you have no bot in fruit-market"),
        ({"variant": "unknown"}, "variant: "),
    ],
)
def test_a_rejected_challenge_names_the_cause(otters, rivals, fields, cause):
    response = rivals.start_challenge(**fields)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text


def test_a_report_gives_each_turns_output_and_points_to_its_owner_only(arena, otters, rivals):
    match_id = play_long_match(arena, "otters/bot", "rivals/bot", "steward")
    (report,) = otters.get(f"/reports/{match_id}")
    turns, results = report["turns"], arena.get(f"/matches/{match_id}")["results"]
    assert [turn["output"].splitlines()[0] for turn in turns[1:]] == [
        f"<b>private-output</b> {number}" for number in range(2, 19)
    ]
    assert turns[0]["output"] == "loading é\n<b>private-output</b> 1\n"
    assert [turn["turn"] for turn in turns if turn["cause"] or "private-cause" in turn["output"]] == [17]
    assert [(fault["turn"], fault["kind"]) for fault in report["faults"]] == [(17, "raised")]
    assert report["counts"]["fallbacks"] == {"own": 1, "others": 0}
    assert report["baseline_scores"]["steward"] > report["score"]["own"] == results["scores"][report["slot"]]
    (rival_report,) = rivals.get(f"/reports/{match_id}")
    assert (
        sum(turn["score_change"]["own"] for turn in rival_report["turns"]) == rival_report["score"]["own"] > 0
    )
    printed = otters.run("report", f"{arena.url}/matches/{match_id}#seat=0", cwd=arena.directory).stdout
    assert "Fault in turn 17 (raised): AssertionError: private-cause" in printed

    paths = [f"/api/reports/{match_id}", "/api/outputs", f"/api/outputs?match={match_id}", "/api/submissions"]
    paths += ["/team", "/team?bot=otters/bot@2", f"/team/report?match={match_id}", "/api/submissions/2"]
    paths += [f"/team/report?match={match_id}&slot={report['slot']}", f"/matches/{match_id}/replay.json"]
    for owner, expected_count in (otters, 9), (rivals, 0), (Owner(arena, "otter"), 0), (None, 0):
        headers = {"Cookie": Session(arena, owner.key).cookie} if owner else {}
        responses = [arena.anonymous.get(path, headers=headers) for path in paths]
        assert max(response.status_code for response in responses) < 500
        assert sum("private-" in response.text for response in responses) == expected_count


async def test_a_remote_bot_gets_its_result_and_keeps_capacity_for_rated_matches(arena, rivals):
    owner = Owner(arena, "remote")
    async with arena.connect_lobby(owner.key, matches=1) as lobby:
        await lobby.recv()
        assert "remote/bot@1 has no capacity" in rivals.start_challenge("remote").text
        assert "only one seat" in owner.start_challenge("remote").text
        for _ in range(2):  # The first match releases the bot's capacity.
            match_id = owner.start_challenge().raise_for_status().json()["match"]["id"]
            (seat,) = await receive_invitations(lobby)
            assert owner.request("GET", f"/reports/{match_id}").status_code == 409
            results = await play_seat(seat["url"])
            (result,) = json.loads(await lobby.recv())["results"]
            assert (result["match"], result["scores"]) == (match_id, results["scores"])
    (report,) = owner.get(f"/reports/{match_id}")
    assert report["baseline_scores"]["steward"] == report["score"]["own"] == results["scores"][result["slot"]]


def test_bot_prints_each_score_and_replay_link(arena, rivals):
    process = arena.start_bot("printer", "steward", "--game", GAME)
    match, bots = rivals.play_challenge("printer")
    slot = bots.index("printer/steward@1")
    link = f"{arena.url}/matches/{match['id']}#seat={slot}"
    process.wait_for(rf"scored {match['results']['scores'][slot]}, rank \d of 3\. Replay: {link}")


async def test_visitors_play_an_uploaded_bot_within_the_hosts_limit(arena, otters):
    assert "active bot" in start_visitor_match(arena, opponents=["otters/bot@1"]).text
    assert "has 3 seats" in start_visitor_match(arena, people=4).text
    created = start_visitor_match(arena, people=2, opponents=["otters"]).raise_for_status().json()
    assert start_visitor_match(arena).status_code == 503
    results, _ = await asyncio.gather(*[play_seat(seat["url"]) for seat in created["seats"]])
    assert [results["names"][seat["slot"]] for seat in created["seats"]] == ["visitor 1", "visitor 2"]
    assert ("otters/bot@2" in results["names"], results["fallbacks"]) == (True, [0, 0, 0])
    assert otters.get("/outputs", match=created["id"])["items"] == []


async def test_a_visitor_keeps_the_seat_through_missed_turns_and_a_restart(tmp_path):
    options = "--visitor-matches", 5, "--visitor-matches-per-hour", 1, "--visitor-turn-seconds", 1
    with Arena(tmp_path, *options, "--challenges-per-hour", 0) as arena:
        assert Owner(arena, "otters").start_challenge().status_code == 403
        created = start_visitor_match(arena, opponents=["freerider"]).json()
        assert start_visitor_match(arena).status_code == 429
        arena.kill_server()
        arena.start_server()
        async with connect_seat(created["seats"][0]["url"]) as seat:
            while (turn := await receive_message(seat, "turn"))["turn"] < 4:
                pass
            await send_order(seat, turn["turn"], {"job": "idle"})
            results = (await play_until_end(seat, STEWARD))["results"]
        fallbacks = dict(zip(results["names"], results["fallbacks"]))
        assert 3 <= fallbacks.pop("visitor 1") < results["turns"]
        assert fallbacks == {"freerider": 0, "steward": 0}


@pytest.mark.slow
async def test_the_quota_is_shared_by_nodes_and_a_failed_node_releases_its_challenges(
    shared_postgres, tmp_path
):
    options = "--ladder-rate", 0, "--challenges-per-hour", 3, "--failover-seconds", 4
    options += "--database", shared_postgres.create_database("challenges")
    with Arena(tmp_path, *options) as first, Arena(tmp_path, *options) as second:
        assert start_visitor_match(first).status_code == first.anonymous.get("/play").status_code == 403
        owner = Owner(first, "otters")
        async with second.connect_lobby(owner.key) as lobby:
            await lobby.recv()
            match_ids = [owner.start_challenge().json()["match"]["id"] for _ in range(2)]
            owner.arena = second
            assert "2 challenges at once" in owner.start_challenge().text
            first.kill_server()
            assert [owner.wait_for_match(match_id)["status"] for match_id in match_ids] == ["void", "void"]
            owner.start_challenge().raise_for_status()
            response = owner.start_challenge()
            assert (response.status_code, "3 challenges per hour" in response.text) == (429, True)
            assert 3400 < int(response.headers["Retry-After"]) <= 3600


def test_a_team_follows_its_competitions_rules(arena):
    teams, game = [Owner(arena, name) for name in ("ann", "bo")], "fruit-market"
    rules = {"variants": ["deep-rivers"], "config": {"rounds": 2}, "closes_at": "2040-01-01T00:00:00Z"}
    arena.post("/competitions", name="Market Cup", game=game, roster=["ann", "bo"], final_matches=8, **rules)
    page = arena.anonymous.get("/team", headers={"Cookie": Session(arena, teams[0].key).cookie}).text
    assert ("Upload for Fruit Market" in page, "Market Cup" in page, "Closes in" in page) == (
        True,
        True,
        True,
    )
    for team in teams:
        assert team.submit("def bot(view):\n    return {'job': 'rest'}", game=game)["status"] == "accepted"
    match, _ = teams[0].play_challenge("bo", game=game)
    assert (match["variant"], match["results"]["turns"]) == ("deep-rivers", 2)
    cookie = Session(arena, teams[0].key).cookie
    report = arena.anonymous.get("/team/report", params={"match": match["id"]}, headers={"Cookie": cookie})
    assert "Round 2" in report.text
    arena.post("/competitions/market-cup/disqualify", team="bo", reason="copied")
    assert "bo is disqualified" in teams[1].start_challenge(game=game).text
    assert "nor an owner's active bot" in teams[0].start_challenge("bo", game=game).text
