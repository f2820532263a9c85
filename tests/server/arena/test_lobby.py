"""Remote bots, and the ladder."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from tests.arena import Arena, find_free_port, receive_invitations
from tests.support import connect_seat, play_until_end, receive_message, run_cogmatch, wait_until

STEWARD = GAMES["factory-commons"].baselines["steward"]


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    with Arena(tmp_path_factory.mktemp("ladder"), "--ladder-rate", 1200) as running:
        yield running


def get_standings(arena, game="factory-commons"):
    return {row["bot"]: row for row in arena.get_all_pages(f"/ladders/{game}/standings")}


async def get_rejection(connection_attempt):
    with pytest.raises(InvalidStatus) as rejection:
        await connection_attempt
    return rejection.value.response.status_code, rejection.value.response.body.decode()


async def test_the_lobby_names_the_cause_of_a_rejection(ladder):
    key = ladder.issue_key("wrens")
    assert (await get_rejection(ladder.connect_lobby("cog_guess")))[0] == 401
    assert "games: unknown game" in (await get_rejection(ladder.connect_lobby(key, games="chess")))[1]
    assert "bot: should be 1 to 40" in (await get_rejection(ladder.connect_lobby(key, bot="otters/bot")))[1]
    assert "matches: should be less" in (await get_rejection(ladder.connect_lobby(key, matches=1000)))[1]


async def test_a_bot_is_invited_up_to_its_limit_and_again_after_reconnecting(ladder):
    key = ladder.issue_key("newts")
    async with ladder.connect_lobby(key, matches=2, version="2.0") as first:
        assert json.loads(await first.recv()) == {"type": "welcome", "bot": "newts/bot@2.0"}
        seats = await receive_invitations(first, lambda seats: seats and len(seats) == 2)
        async with ladder.connect_lobby(key, matches=2, version="2.0") as second:
            assert await receive_invitations(second) == seats
            await first.wait_closed()
            assert first.close_code == 4000
            async with connect_seat(seats[0]["url"]) as socket:
                results = (await play_until_end(socket, STEWARD))["results"]
            next_seats = await receive_invitations(
                second, lambda current: current and seats[0] not in current and len(current) > 1
            )
            assert (len(next_seats), next_seats[0]) == (2, seats[1])
            for seat in next_seats:
                ladder.api.delete(f"/api/matches/{seat['match']}")
    assert sorted(results["names"]) == ["newts/bot@2.0", "steward", "steward"]
    assert get_standings(ladder)["newts/bot@2.0"]["played"] == 1


def test_revoking_a_key_stops_its_bot_with_the_reason(ladder):
    bot = ladder.start_bot("gone", "hauler")
    ladder.api.delete(f"/api/keys/{ladder.get('/keys', limit=1)['items'][0]['id']}").raise_for_status()
    assert bot.wait(30) == 1
    assert "revoked" in bot.output
    wait_until(lambda: "gone/hauler@1" not in [each["bot"] for each in ladder.get_all_pages("/lobby")])


def test_the_ladder_rates_each_version_and_never_seats_one_owners_bots_together(tmp_path):
    run_cogmatch("new", "fruit-market", "my bot.py", cwd=tmp_path)
    with Arena(tmp_path, "--ladder-rate", 1200) as arena:
        arena.start_bot("otters", "steward", "--name", "twin", "--version", 1)
        arena.start_bot("otters", "freerider", "--name", "twin", "--version", 2)
        arena.start_bot("herons", "stripper")
        arena.start_bot("voles", "my bot.py", "--matches", 1)
        factory = {"otters/twin@1", "otters/twin@2", "herons/stripper@1"}
        wait_until(lambda: all(get_standings(arena).get(bot, {"played": 0})["played"] > 9 for bot in factory))
        assert wait_until(lambda: get_standings(arena, "fruit-market")).keys() == {"voles/my-bot@1", "hauler"}
        assert get_standings(arena).keys() == factory | {"steward"}
        assert {row["fallback_rate"] for game in GAMES for row in get_standings(arena, game).values()} == {0}
        lineups = [
            set(each["results"]["names"]) for each in arena.get_all_pages("/matches", status="finished")
        ]
        assert not any({"otters/twin@1", "otters/twin@2"} <= lineup for lineup in lineups)
        assert any({"otters/twin@1", "herons/stripper@1"} <= lineup for lineup in lineups)
        report = arena.anonymous.get("/api/ladders/factory-commons/bots/herons/stripper@1").json()
        assert report["standing"]["effect"]["value"] < 0
        assert all(report[part] for part in ("history", "by_slot", "by_companion", "matches"))


async def test_only_its_owner_and_the_admin_see_the_cause_of_a_bots_fault(ladder):
    key = ladder.issue_key("oops")
    async with ladder.connect_lobby(key, matches=1) as lobby:
        (seat,) = await receive_invitations(lobby)
    async with connect_seat(seat["url"]) as socket:
        await receive_message(socket, "turn")
        await socket.send('{"type": "order", "turn": 1, "order": {"job": "my-plan"}}')
        await socket.send('{"type": "pass", "turn": 1}')
        await play_until_end(socket, STEWARD)

    def get_fault(key):
        headers = {"Authorization": f"Bearer {key}"}
        return ladder.anonymous.get("/api/ladders/factory-commons/bots/oops/bot@1", headers=headers).json()[
            "faults"
        ][0]

    assert get_fault(ladder.issue_key("other")) | {"slot": 0} == {
        "match": seat["match"],
        "slot": 0,
        "turn": 1,
        "kind": "invalid",
        "cause": None,
    }
    assert "my-plan" in get_fault(key)["cause"]


def test_a_bot_reconnects_after_the_arena_is_killed(tmp_path):
    with Arena(tmp_path, "--ladder-rate", 600) as arena:
        bot = arena.start_bot("otters", "steward")
        arena.kill_server()
        arena.start_server()
        before = get_standings(arena).get("otters/steward@1", {"played": 0})["played"]
        wait_until(lambda: get_standings(arena).get("otters/steward@1", {"played": 0})["played"] > before + 2)
        assert get_standings(arena)["otters/steward@1"]["fallback_rate"] == 0
        assert "Traceback" not in bot.output


def test_a_bot_that_plays_no_game_fails_before_connecting(tmp_path):
    (tmp_path / "invalid.py").write_text("def bot(view):\n    return {'job': 'nap'}\n")
    result = run_cogmatch(
        "bot", "invalid.py", "--arena", f"127.0.0.1:{find_free_port()}", "--key", "k", cwd=tmp_path, status=1
    )
    assert "no valid first order in any game" in result.stderr


async def register_version(arena, key, **query):
    async with arena.connect_lobby(key, **query) as lobby:
        return json.loads(await lobby.recv())["bot"].partition("@")[2]


@pytest.mark.parametrize("version", ["1", "v" * 40])
async def test_other_content_under_an_existing_version_gets_a_new_version(arena, version):
    key = arena.issue_key(f"owner{len(version)}")
    queries = [{"digest": "a" * 64}, {"digest": "b" * 64}, {"digest": "c" * 64}, {}]
    versions = [await register_version(arena, key, version=version, **query) for query in queries]
    assert (versions[0], len(set(versions))) == (version, len(queries))
    assert [await register_version(arena, key, version=version, **query) for query in queries] == versions
    assert await register_version(arena, key, version=version, digest="B" * 64) == versions[1]
    assert await register_version(arena, key, version=versions[1], digest="b" * 64) == versions[1]
    assert await register_version(arena, key, version=versions[1], digest="d" * 64) not in versions
    assert "digest: " in (await get_rejection(arena.connect_lobby(key, digest="not hex")))[1]
