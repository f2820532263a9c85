import asyncio
import json
import stat
import sys

import pytest

from cogmatch.engine import GAMES
from cogmatch.server.arena.web.rate_limit import BURST_SIZE, RateLimiter
from cogmatch.server.match.replay import read_replay, verify_replay
from tests.arena import Arena
from tests.support import (
    BackgroundCommand,
    FakeClock,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    wait_until,
)

MAIN_WITH_FROZEN_RATE_LIMITS = """
from cogmatch.cli import main
from cogmatch.server.arena.web.rate_limit import RateLimiter

RateLimiter.__init__.__defaults__ = (lambda: 0.0,)  # A frozen clock, so a slow client reaches the limit.
main()
"""


async def play_all_seats(game, urls):
    async def play_seat(url):
        async with connect_seat(url) as socket:
            return await play_until_end(socket, GAMES[game].baselines[GAMES[game].fallback])

    return await asyncio.gather(*map(play_seat, urls))


@pytest.mark.parametrize("game", GAMES)
async def test_a_match_is_created_played_stored_and_replayed(arena, game):
    match, urls = arena.open_match(game, seed=5)
    assert arena.get(f"/matches/{match}")["status"] == "waiting"
    end_messages = await play_all_seats(game, urls)
    stored = arena.anonymous.get(f"/api/matches/{match}").json()
    assert (stored["status"], stored["results"]) == ("finished", end_messages[0]["results"])
    verify_replay(read_replay(arena.anonymous.get(f"/matches/{match}/replay.json").content))
    metric = f'cogmatch_matches_total{{ending="{stored["results"]["ending"]}"'
    wait_until(lambda: metric in arena.api.get("/metrics").text)  # Counted after its sockets close.


async def test_a_running_match_says_so_and_the_admin_can_void_it(arena):
    match, (url, *_) = arena.open_match(num_agents=1, order_timeout_seconds=600)
    async with connect_seat(url) as socket:
        await receive_message(socket, "turn")
        assert arena.get(f"/matches/{match}")["status"] == "running"
        assert match in [each["id"] for each in arena.get_all_pages("/matches", status="live")]
        assert arena.api.delete(f"/api/matches/{match}").json()["status"] == "void"
        await socket.wait_closed()
    assert socket.close_code == 4001
    with pytest.raises(Exception, match="410"):
        await connect_seat(url)


def test_a_list_is_paginated_newest_first_and_its_cursor_survives_inserts(arena):
    match_ids = [arena.open_match("fruit-market")[0] for _ in range(5)]
    first = arena.get("/matches", limit=3, game="Fruit-Market")
    arena.open_match("fruit-market")
    second = arena.get("/matches", limit=2, game="fruit-market", cursor=first["next"])
    assert [each["id"] for each in first["items"] + second["items"]] == match_ids[::-1]


def test_every_write_requires_the_admin_token_or_its_owners_key(arena):
    paths = arena.anonymous.get("/openapi.json").json()["paths"]
    writes = [(method, path) for path in paths for method in paths[path] if method != "get"]
    writes.remove(("post", "/api/visitor-matches"))
    assert arena.anonymous.post("/api/visitor-matches", json={}).status_code == 403  # Off by default.
    assert len(writes) >= 6
    owner_paths = "/api/submissions", "/api/versions/active", "/api/session", "/api/challenges"
    admin_writes = [(method, path) for method, path in writes if path not in owner_paths]
    for headers, requests in (
        ({}, writes),
        ({"Authorization": "Bearer guess"}, writes),
        ({"Authorization": f"Bearer {arena.issue_key('foxes')}"}, admin_writes),
    ):
        for method, path in [*requests, ("get", "/api/keys")]:
            url = path.format(
                match="0" * 16, tournament="0" * 16, competition="0" * 16, key=1, action="pause"
            )
            assert (
                arena.anonymous.request(method, url, headers=headers, json={"owner": "x"}).status_code == 401
            )


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("matches", {}, "game is missing"),
        ("matches", {"game": "chess"}, "game: unknown game 'chess'"),
        ("matches", {"game": "fruit-market", "confg": {}}, "unknown key 'confg' (did you mean config?)"),
        ("matches", {"game": "fruit-market", "config": {"rounds": 0}}, "config: rounds: should be greater"),
        ("keys", {"owner": "a/b"}, "owner: should be 1 to 40 letters"),
        ("tournaments", {"game": "fruit-market", "entrants": ["hauler"]}, "matches is missing"),
    ],
)
def test_bad_input_names_the_field(arena, path, body, cause):
    response = arena.api.post(f"/api/{path}", json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" Team  Otters ", "team-otters"),
        ("O’Brien's team", "obriens-team"),
        ("टीम हिंदी", "टीम-हिंदी"),
        ("ทีมน้ำแข็ง", "ทีมน้ำแข็ง"),
        ("ot\u200dter\ufe0fs", "otters"),
        ("\u0301otters", None),
        ("a\u202eb", None),
        ("a" * 41, None),
    ],
)
def test_an_owners_name_is_normalized_or_rejected(arena, typed, stored):
    response = arena.api.post("/api/keys", json={"owner": typed})
    assert (response.status_code, response.json().get("owner")) == (200 if stored else 422, stored)


def test_a_key_is_stored_only_as_a_digest(arena):
    key = arena.issue_key("otters")
    stored = b"".join(path.read_bytes() for path in (arena.directory / "data").glob("arena.db*"))
    assert b"otters" in stored
    assert key.encode() not in stored
    assert key not in json.dumps(arena.get_all_pages("/keys")) + arena.process.output


def test_log_lines_are_json(arena):
    lines = [json.loads(line) for line in arena.process.output.splitlines()]
    assert lines[0]["level"] == "info"


def test_open_registration_issues_keys_only_for_new_owners_and_the_match_limit_applies(tmp_path):
    with Arena(tmp_path, "--open-registration", "--max-matches", 2) as arena:
        arena.issue_key("Otters")
        assert arena.anonymous.post("/api/keys", json={"owner": "OTTERS"}).status_code == 409
        assert arena.anonymous.post("/api/keys", json={"owner": "Élans"}).json()["owner"] == "élans"
        arena.open_match(), arena.open_match()
        over_limit = arena.api.post("/api/matches", json={"game": "fruit-market"})
        assert (over_limit.status_code, "limit of 2 live matches" in over_limit.text) == (503, True)


async def test_the_rate_limit_exempts_the_admin_and_seats_at_the_same_address(tmp_path):
    with Arena(tmp_path, program=[sys.executable, "-c", MAIN_WITH_FROZEN_RATE_LIMITS]) as arena:
        assert {arena.anonymous.get("/api/matches/none").status_code for _ in range(BURST_SIZE)} == {404}
        rejected, page = arena.anonymous.get("/api/matches"), arena.anonymous.get("/matches")
        assert {(each.status_code, each.headers["Retry-After"]) for each in (rejected, page)} == {(429, "1")}
        assert "requests per second" in rejected.json()["detail"]
        assert "will try again by itself" in page.text
        _, urls = arena.open_match()
        end_messages = await play_all_seats("factory-commons", urls)
        assert end_messages[0]["results"]["fallbacks"] == [0, 0, 0]


def test_a_bucket_refills_with_time_and_each_client_has_its_own():
    limiter = RateLimiter(per_second=0.5, burst_size=3, clock=(clock := FakeClock()))
    assert [limiter.acquire_token("a") for _ in range(5)] == [0, 0, 0, 2, 2]
    assert limiter.acquire_token("b") == 0
    clock.advance_time(2)
    assert [limiter.acquire_token("a") for _ in range(2)] == [0, 2]


def test_by_default_the_admin_token_is_in_a_private_file_that_the_keys_command_finds(tmp_path):
    with BackgroundCommand("serve", "--port", 0, cwd=tmp_path) as server:
        arena = "--arena", server.wait_for(r"open at (http://127\.0\.0\.1:\d+)")[1]
        assert run_cogmatch("keys", "issue", "otters", *arena, cwd=tmp_path).stdout.startswith("cog_")
        run_cogmatch("keys", "revoke", 1, *arena, cwd=tmp_path)
        assert run_cogmatch("keys", "list", *arena, cwd=tmp_path).stdout == "1\totters\trevoked\n"
        rejected = run_cogmatch("keys", "list", *arena, "--data", "elsewhere", cwd=tmp_path, status=1)
        assert "COGMATCH_ADMIN_TOKEN" in rejected.stderr
        for name in "admin-token", "arena.db":
            assert stat.S_IMODE((tmp_path / "cogmatch-data" / name).stat().st_mode) == 0o600
        assert (tmp_path / "cogmatch-data/admin-token").read_text().strip() not in server.output
