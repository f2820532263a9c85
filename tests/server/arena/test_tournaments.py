"""Tournaments on a running arena."""

import contextlib
import csv
import io
from collections import Counter

import pytest
from websockets.exceptions import ConnectionClosed

from cogmatch.engine import GAMES
from cogmatch.server.match.faults import EXCLUDED_CAUSE
from tests.arena import receive_invitations
from tests.support import connect_seat, play_until_end, receive_message, wait_until

STEWARD = GAMES["factory-commons"].baselines["steward"]
FACTORY = {"game": "factory-commons", "seed": 1}


def read_csv_rows(arena, tournament, name):
    text = arena.api.get(f"/api/tournaments/{tournament}/{name}.csv").content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_each_entrant_gets_each_slot_and_role_evenly_and_names_stay_text(arena):
    names = ["=SUM(1)", "-2+3", 'Élans, "the" bot']
    entrants = [{"bot": bot, "name": name} for bot, name in zip(GAMES["fruit-market"].baselines, names)]
    created = arena.post("/tournaments", game="fruit-market", entrants=entrants, matches=32, seed=1)
    assert arena.wait_for_standings(created["id"]).keys() == {*names, "hauler"}
    escaped_names = ["'=SUM(1)", "'-2+3", 'Élans, "the" bot']
    assert {row["bot"] for row in read_csv_rows(arena, created["id"], "standings")} == {
        *escaped_names,
        "hauler",
    }
    seats = read_csv_rows(arena, created["id"], "results")
    assert len({seat["match"] for seat in seats}) == 32
    for name in escaped_names:
        # Exactly even roles would reveal those of a round's last match.
        for column, value_count, max_difference in ("slot", 8, 0), ("role", 2, 4):
            counts = Counter(seat[column] for seat in seats if seat["bot"] == name)
            assert len(counts) == value_count
            assert max(counts.values()) - min(counts.values()) <= max_difference


@pytest.mark.parametrize("bot", ["touch pwned", "os:getcwd", "planner", "bot.py"])
def test_the_arena_executes_no_entrant_from_a_request(arena, bot):
    response = arena.api.post("/api/tournaments", json=FACTORY | {"entrants": ["steward", bot], "matches": 3})
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"entrants.1: '{bot}' is not a baseline")


def test_remote_bots_get_the_standings_of_the_baselines_that_they_play(arena):
    baselines = list(GAMES["factory-commons"].baselines)
    for name in baselines:
        arena.start_bot(f"team-{name}", name)
    remote = [{"remote": f"Team-{name}/{name}", "name": f"my {name}"} for name in baselines]
    local = [{"bot": name, "name": f"my {name}", "owner": f"team-{name}"} for name in baselines]
    first, second = (
        arena.post("/tournaments", **FACTORY, entrants=each, matches=36) for each in (remote, local)
    )
    assert arena.wait_for_standings(first["id"]) == arena.wait_for_standings(second["id"])


def test_an_offline_entrant_is_awaited_once_and_gains_nothing(arena):
    arena.issue_key("nobody")
    entrants = ["freerider", {"remote": "nobody/bot"}]
    created = arena.post("/tournaments", **FACTORY, entrants=entrants, matches=60, wait_seconds=1)
    assert created["offline"] == ["nobody/bot"]
    absent = arena.wait_for_standings(created["id"])["nobody/bot"]
    assert (absent["fallback_rate"], absent["rank"]) == (1, 3)
    assert absent["rating"]["value"] < 1


async def test_an_entrant_that_never_connects_is_suspended(arena):
    """Stalls in two concurrent matches count as one strike."""
    async with arena.connect_lobby(arena.issue_key("idle"), matches=2):
        entrants, config = ["steward", {"remote": "idle/bot"}], {"player_connect_timeout_seconds": 0.2}
        created = arena.post(
            "/tournaments", **FACTORY, entrants=entrants, matches=24, config=config, wait_seconds=0
        )
        row = arena.wait_for_standings(created["id"])["idle/bot"]
    faults = arena.get(f"/tournaments/{created['id']}/bots/idle/bot")["faults"]
    assert row["fallback_rate"] == 1
    causes = Counter(fault["cause"] for fault in faults)
    assert 3 <= causes["never connected"] <= 6 < causes[EXCLUDED_CAUSE]


@pytest.mark.parametrize("sends_invalid_messages", [False, True])
async def test_a_seat_that_times_out_twice_is_removed(arena, sends_invalid_messages):
    async with arena.connect_lobby(arena.issue_key("hang")) as lobby:
        config = {"order_timeout_seconds": 0.3}
        created = arena.post(
            "/tournaments", **FACTORY, entrants=[{"remote": "hang/bot"}], matches=1, config=config
        )
        async with connect_seat((await receive_invitations(lobby))[0]["url"]) as socket:
            with contextlib.suppress(ConnectionClosed):
                async for message in socket:
                    if sends_invalid_messages and '"type":"turn"' in message:
                        await socket.send("junk")
    arena.wait_for_standings(created["id"])
    (fault,) = arena.get(f"/tournaments/{created['id']}/bots/hang/bot")["faults"]
    assert (socket.close_code, fault["kind"], fault["turn"]) == (4001, "hung", 1)


async def test_a_pause_starts_no_match_and_cancelling_makes_live_ones_void(arena):
    async with arena.connect_lobby(arena.issue_key("moles"), matches=1) as lobby:
        path = (
            "/tournaments/"
            + arena.post("/tournaments", **FACTORY, entrants=[{"remote": "moles/bot"}], matches=9)["id"]
        )
        (seat,) = await receive_invitations(lobby)
        assert arena.post(f"{path}/pause")["status"] == "paused"
        async with connect_seat(seat["url"]) as socket:
            await play_until_end(socket, STEWARD)
        other = arena.post("/tournaments", **FACTORY, entrants=["steward"], matches=3)
        arena.wait_for_standings(other["id"])  # A paused tournament blocks no other.
        assert [each["status"] for each in arena.get_all_pages("/matches", tournament=path[-16:])] == [
            "finished"
        ]
        arena.post(f"{path}/resume")
        (seat,) = await receive_invitations(lobby, lambda seats: seats and seats != [seat])
        async with connect_seat(seat["url"]) as socket:
            await receive_message(socket, "turn")
            assert arena.post(f"{path}/cancel")["played"] == 1
            await socket.wait_closed()
        assert socket.close_code == 4001
        assert arena.api.post(f"/api{path}/resume").status_code == 409
        wait_until(lambda: not arena.get_all_pages("/matches", tournament=path[-16:], status="live"))
