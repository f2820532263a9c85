"""Database URLs, connection poolers and read-only periods, on one PostgreSQL server."""

import pytest

from cogmatch.engine import GAMES
from tests.arena import Arena, start_pgbouncer
from tests.support import connect_seat, play_until_end, receive_message, run_cogmatch, send_order, wait_until

STEWARD = GAMES["factory-commons"].baselines["steward"]
TOURNAMENT = {"game": "factory-commons", "entrants": ["steward", "stripper"], "matches": 40}
SEARCH_PATH_QUERY = "?options=-csearch_path%3Dcm"


def assert_tournament_finishes(arena):
    tournament_id = arena.post("/tournaments", **TOURNAMENT)["id"]
    assert "stripper" in arena.wait_for_standings(tournament_id)
    assert '"error"' not in arena.process.output


def get_start_error(url, directory):
    return run_cogmatch("serve", "--port", 0, "--database", url, cwd=directory, status=1).stderr


@pytest.mark.slow
def test_a_url_without_a_database_name_uses_the_default_database(shared_postgres, tmp_path):
    url = shared_postgres.create_database("cogmatch").removesuffix("/cogmatch")  # The user's name.
    with Arena(tmp_path, "--database", url) as arena:
        assert_tournament_finishes(arena)


@pytest.mark.slow
def test_a_search_path_in_the_url_selects_the_schema(shared_postgres, tmp_path):
    url = shared_postgres.create_database("schemas") + SEARCH_PATH_QUERY
    assert "no schema in the search_path (cm) exists" in get_start_error(url, tmp_path)
    shared_postgres.execute("CREATE SCHEMA cm", database="schemas")
    with Arena(tmp_path, "--database", url) as arena:
        assert_tournament_finishes(arena)
    schemas = shared_postgres.execute("SELECT DISTINCT schemaname FROM pg_tables", database="schemas")
    assert {name for (name,) in schemas} == {"cm", "cm_dbos", "pg_catalog", "information_schema"}


def test_a_role_that_cannot_create_the_work_queue_is_rejected_at_start(shared_postgres, tmp_path):
    url = shared_postgres.create_database("restricted").replace("cogmatch:", "limited:")
    shared_postgres.execute(
        "CREATE ROLE limited LOGIN; GRANT ALL ON SCHEMA public TO limited", database="restricted"
    )
    assert "permission denied for database restricted" in get_start_error(url, tmp_path)


@pytest.mark.slow
async def test_matches_and_tournaments_run_through_pgbouncer(shared_postgres, tmp_path):
    shared_postgres.create_database("behind_pooler")
    with (
        start_pgbouncer(shared_postgres, "behind_pooler", tmp_path) as url,
        Arena(tmp_path, "--database", url) as arena,
    ):
        assert_tournament_finishes(arena)
        match_id, (seat_url,) = arena.open_match(num_agents=1)
        async with connect_seat(seat_url) as socket:
            results = (await play_until_end(socket, STEWARD))["results"]
        assert arena.get(f"/matches/{match_id}")["results"] == results


async def test_a_read_only_database_holds_matches_and_tournaments_until_it_is_writable(
    shared_postgres, tmp_path
):
    url = shared_postgres.create_database("failover")

    def set_read_only(value):
        """The setting applies to new sessions only, as after a failover to a standby."""
        shared_postgres.execute(f"ALTER DATABASE failover SET default_transaction_read_only = {value}")

    with Arena(tmp_path, "--database", url) as arena:
        match_id, (seat_url,) = arena.open_match(num_agents=1)
        wait_until(
            lambda: shared_postgres.execute("SELECT resumable FROM matches", database="failover") == [(True,)]
        )
        tournament_id = arena.post("/tournaments", **TOURNAMENT | {"matches": 300})["id"]
        wait_until(lambda: arena.get(f"/tournaments/{tournament_id}")["played"])
        async with connect_seat(seat_url) as socket:
            turn = await receive_message(socket, "turn")
            set_read_only("on")
            shared_postgres.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'failover'"
            )
            await send_order(socket, 1, STEWARD(turn["view"]))
            wait_until(lambda: "read-only" in arena.anonymous.get("/healthz").text)
            assert arena.anonymous.get("/healthz").status_code == 503
            assert arena.api.post("/api/matches", json={"game": "factory-commons"}).status_code == 503
            assert arena.get(f"/matches/{match_id}")["results"] is None
            set_read_only("off")
            results = (await play_until_end(socket, STEWARD))["results"]
        assert (results["turns"], results["fallbacks"]) == (15, [0])
        arena.wait_for_standings(tournament_id)
        assert arena.get(f"/tournaments/{tournament_id}")["played"] == 300
        assert arena.anonymous.get("/healthz").status_code == 200
