"""Two nodes on a real PostgreSQL."""

import pytest

from cogmatch.engine import GAMES
from tests.arena import Arena, Postgres, find_free_port, receive_invitations
from tests.support import (
    BackgroundCommand,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    wait_until,
)

STEWARD = GAMES["factory-commons"].baselines["steward"]
TOURNAMENT = {
    "game": "factory-commons",
    "entrants": ["steward", "stripper", "freerider"],
    "seed": 7,
    "matches": 1500,
}
TOURNAMENT["variants"] = list(GAMES["factory-commons"].variants)


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def nodes(postgres, tmp_path):
    options = "--database", postgres.url, "--failover-seconds", 3, "--ladder-rate", 0
    with Arena(tmp_path, *options) as first, Arena(tmp_path, *options) as second:
        yield first, second
        for node in first, second:
            assert "database-secret" not in node.process.output


def wait_until_both_dequeue(postgres, node):
    """A node starts DBOS at its first tournament, and the faster node could finish it alone meanwhile."""
    node.issue_key("a")
    blocked = node.post("/tournaments", game="factory-commons", entrants=[{"remote": "a/b"}], matches=400)
    executor_query = (
        "SELECT DISTINCT executor_id FROM dbos.workflow_status WHERE name = 'batch' AND status = 'PENDING'"
    )
    wait_until(lambda: postgres.execute("SELECT to_regclass('dbos.workflow_status')") != [(None,)])
    wait_until(lambda: len(postgres.execute(executor_query)) == 2)
    node.post(f"/tournaments/{blocked['id']}/cancel")


def wait_until_both_have_played(postgres, tournament):
    wait_until(
        lambda: len(postgres.execute("SELECT DISTINCT node FROM matches WHERE pool = %s", tournament)) == 2
    )


def assert_counted_once(postgres, tournament, match_count):
    fixtures = postgres.execute(
        "SELECT fixture FROM matches WHERE pool = %s AND status = 'finished'", tournament
    )
    assert sorted(fixtures) == [(index,) for index in range(match_count)]
    assert postgres.execute("SELECT count(*) FROM outcomes WHERE pool = %s", tournament) == [(match_count,)]


def test_a_killed_node_and_a_database_crash_change_no_standing(postgres, nodes, arena):
    first, second = nodes
    expected_standings = arena.wait_for_standings(arena.post("/tournaments", **TOURNAMENT)["id"])

    wait_until_both_dequeue(postgres, first)
    tournament_id = first.post("/tournaments", **TOURNAMENT)["id"]
    wait_until_both_have_played(postgres, tournament_id)
    postgres.kill_server()
    wait_until(lambda: second.anonymous.get("/healthz").status_code == 503)
    assert "database cannot be" in second.anonymous.get("/api/matches").json()["detail"]
    postgres.start_server()
    wait_until(lambda: first.anonymous.get("/healthz").is_success)
    first.kill_server()
    assert second.get(f"/tournaments/{tournament_id}")["played"] < TOURNAMENT["matches"]
    assert second.wait_for_standings(tournament_id) == expected_standings
    assert_counted_once(postgres, tournament_id, TOURNAMENT["matches"])


async def test_a_bot_is_invited_across_nodes_and_a_failed_nodes_match_is_played_again(postgres, nodes):
    first, second = nodes
    async with second.connect_lobby(first.issue_key("otters"), matches=1) as lobby:
        seat = {"url": ""}
        while f":{first.port}/" not in seat["url"]:  # Either node may take a tournament's batch.
            tournament_id = first.post(
                "/tournaments", game="factory-commons", entrants=[{"remote": "otters/bot"}], matches=1
            )["id"]
            (seat,) = await receive_invitations(lobby, lambda seats, last=seat: seats and seats != [last])
            if f":{first.port}/" not in seat["url"]:
                first.post(f"/tournaments/{tournament_id}/cancel")
        async with connect_seat(seat["url"]) as socket:
            await receive_message(socket, "turn")
            first.kill_server()
        (next_seat,) = await receive_invitations(lobby, lambda seats: seats and seats != [seat])
        assert f":{second.port}/" in next_seat["url"]
        async with connect_seat(next_seat["url"]) as socket:
            await play_until_end(socket, STEWARD)
    assert second.wait_for_standings(tournament_id)["otters/bot"]["fallback_rate"] == 0
    assert second.get(f"/matches/{seat['match']}")["status"] == "void"
    assert_counted_once(postgres, tournament_id, 1)


async def test_a_match_is_held_while_the_database_is_down_and_then_continues(postgres, tmp_path):
    with Arena(tmp_path, "--database", postgres.url) as node:
        match, (url,) = node.open_match(num_agents=1)
        wait_until(lambda: postgres.execute("SELECT resumable FROM matches") == [(True,)])
        async with connect_seat(url) as socket:
            await receive_message(socket, "turn")
            postgres.kill_server()
            await socket.send('{"type": "order", "turn": 1, "order": {"job": "operate"}}')
            node.process.wait_for("Matches are held")
            postgres.start_server()
            results = (await play_until_end(socket, STEWARD))["results"]
        assert (results["turns"], results["fallbacks"]) == (15, [0])
        assert node.get(f"/matches/{match}")["results"] == results


@pytest.mark.slow
def test_two_nodes_cannot_share_a_public_url(postgres, tmp_path):
    options = (
        "--database",
        postgres.url,
        "--public-url",
        f"127.0.0.1:{find_free_port()}",
        "--failover-seconds",
        2,
    )
    with Arena(tmp_path, *options) as first, Arena(tmp_path, *options):
        assert first.process.wait(30) == 1
        assert "a unique --public-url" in first.process.output


def test_a_database_that_is_unreachable_is_named_without_its_password(tmp_path):
    url = f"postgresql://me:database-secret@127.0.0.1:{find_free_port()}/arena"
    error = run_cogmatch("serve", "--port", 0, "--database", url, cwd=tmp_path, status=1).stderr
    assert "cannot be opened" in error
    assert "database-secret" not in error


@pytest.mark.slow
def test_a_node_stops_during_a_tournament_while_the_database_is_down(postgres, tmp_path):
    with Arena(tmp_path, "--database", postgres.url) as node:
        tournament_id = node.post("/tournaments", **TOURNAMENT | {"matches": 100_000})["id"]
        wait_until(lambda: node.get(f"/tournaments/{tournament_id}")["played"])
        postgres.kill_server()
        node.process.wait_for("Matches are held")
        node.process.terminate()
        node.process.wait(20)
        assert "Traceback" not in node.process.output


@pytest.mark.slow
async def test_a_match_whose_invitation_was_not_delivered_is_void(postgres, tmp_path):
    """The bot's lobby node is killed, and is not yet marked as failed."""
    options = "--database", postgres.url, "--ladder-rate", 0, "--failover-seconds", 600
    with Arena(tmp_path, *options) as match_node, Arena(tmp_path, *options) as lobby_node:
        async with lobby_node.connect_lobby(match_node.issue_key("otters")) as lobby:
            await lobby.recv()
            lobby_node.kill_server()
        entrants, config = [{"remote": "otters/bot"}], {"player_connect_timeout_seconds": 0.2}
        tournament_id = match_node.post(
            "/tournaments", game="factory-commons", entrants=entrants, matches=1, config=config
        )["id"]
        wait_until(lambda: match_node.get_all_pages("/matches", status="void"))
        assert match_node.get(f"/tournaments/{tournament_id}")["played"] == 0


@pytest.mark.slow
def test_two_commands_share_one_files_tournament_and_an_arena_never_plays_it(postgres, tmp_path):
    (tmp_path / "idle.py").write_text(
        'import time\n\ndef bot(view):\n    time.sleep(0.002)\n    return {"job": "idle"}\n'
    )
    (tmp_path / "cup.toml").write_text(
        'game = "factory-commons"\nmatches = 300\nentrants = ["idle.py", "freerider"]'
    )
    command = "tournament", "cup.toml", "--database", postgres.url
    with (
        Arena(tmp_path, "--database", postgres.url) as arena,
        BackgroundCommand(*command, "--data", "one", cwd=tmp_path) as one,
        BackgroundCommand(*command, "--data", "two", cwd=tmp_path) as two,
    ):
        assert (one.wait(90), two.wait(90)) == (0, 0), one.output + two.output
        (tournament,) = arena.get_all_pages("/tournaments")
    assert_counted_once(postgres, tournament["id"], 300)
    ports = {node.rpartition(":")[2] for (node,) in postgres.execute("SELECT DISTINCT node FROM matches")}
    assert ports == {each.wait_for(r"Watch at http://[\d.]+:(\d+)")[1] for each in (one, two)}
