"""`cogmatch backup`, and restoring its file with the manual's commands."""

import contextlib
import shutil
import sqlite3
import stat
import subprocess

import pytest

from tests.arena import Arena
from tests.docs import read_blocks
from tests.support import ROOT, build_environment, require_program, run_cogmatch, wait_until

TOURNAMENT = {
    "game": "factory-commons",
    "entrants": ["steward", "stripper", {"remote": "otters/b"}],
    "seed": 1,
}


def run_restore_command(index, directory, **variables):
    blocks = [
        block
        for block in read_blocks("docs/operating.md")
        if block.tested_by == "tests/server/arena/test_backup.py"
    ]
    subprocess.run(
        ["bash", "-euc", blocks[index].text], cwd=directory, env=build_environment(**variables), check=True
    )


def create_paused_tournament(arena):
    """Return its API path. Its offline entrant delays most of its matches until after the pause."""
    path = "/tournaments/" + arena.post("/tournaments", **TOURNAMENT, matches=12, wait_seconds=1)["id"]
    arena.post(f"{path}/pause")
    return path


def assert_restored(arena, key_owner, tournament_path):
    assert [key["owner"] for key in arena.get_all_pages("/keys")] == [key_owner]
    assert arena.get(tournament_path)["status"] == "paused"
    arena.wait_for_standings(arena.post(f"{tournament_path}/resume")["id"])
    assert arena.get(tournament_path)["played"] == 12


def test_a_sqlite_backup_of_a_running_arena_is_private_and_restores(tmp_path):
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        arena.issue_key("otters")
        tournament_path = create_paused_tournament(arena)
        run_cogmatch("backup", "backup.db", "--data", "data", cwd=tmp_path)
    assert stat.S_IMODE((tmp_path / "backup.db").stat().st_mode) == 0o600
    run_restore_command(0, tmp_path)
    with Arena(tmp_path, "--data", "restored-data", "--ladder-rate", 0) as arena:
        assert_restored(arena, "otters", tournament_path)


@require_program("pg_dump")
def test_a_postgresql_backup_of_a_running_arena_is_private_and_restores(shared_postgres, tmp_path):
    url = shared_postgres.create_database("original")
    with Arena(tmp_path, "--database", url, "--ladder-rate", 0) as arena:
        arena.issue_key("otters")
        tournament_path = create_paused_tournament(arena)
        run_cogmatch("backup", "backup.dump", "--database", url, cwd=tmp_path)
        arena.kill_server()
        assert stat.S_IMODE((tmp_path / "backup.dump").stat().st_mode) == 0o600
        restored_url = shared_postgres.create_database("restored")
        run_restore_command(1, tmp_path, COGMATCH_DATABASE=restored_url)
    with Arena(tmp_path, "--database", restored_url, "--failover-seconds", 2, "--ladder-rate", 0) as arena:
        assert_restored(arena, "otters", tournament_path)


@require_program("pg_dump")
def test_a_failed_dump_names_the_cause_and_leaves_no_file(shared_postgres, tmp_path):
    result = run_cogmatch(
        "backup", "b.dump", "--database", f"{shared_postgres.url}_typo", cwd=tmp_path, status=1
    )
    assert '"postgres_typo" does not exist' in result.stderr
    assert "database-secret" not in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("output_name", "data_directory", "cause"),
    [
        ("data/arena.db", "data", "already exists"),
        ("data/arena.db-wal", "data", "is in the data directory"),
        ("backup.db", "typo", "typo/arena.db: no such file"),
    ],
)
def test_a_rejected_backup_changes_no_file(tmp_path, output_name, data_directory, cause):
    (tmp_path / "data").mkdir()
    database_path = shutil.copyfile(
        sample_path := ROOT / "tests/samples/arena-v1.db", tmp_path / "data/arena.db"
    )
    assert (
        cause in run_cogmatch("backup", output_name, "--data", data_directory, cwd=tmp_path, status=1).stderr
    )
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "data", database_path]
    assert database_path.read_bytes() == sample_path.read_bytes()


def test_a_write_reaches_the_main_database_file_without_a_shutdown(arena, tmp_path):
    def is_key_in_copy():
        copy_path = shutil.copyfile(arena.directory / "data/arena.db", tmp_path / "copy.db")
        with contextlib.closing(sqlite3.connect(copy_path)) as copy, contextlib.suppress(sqlite3.Error):
            return copy.execute("SELECT 1 FROM keys WHERE owner = ?", [owner]).fetchone()

    for owner in "otters", "herons":
        arena.issue_key(owner)
        wait_until(is_key_in_copy)
