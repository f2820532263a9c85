"""Every database version opens without loss. The JSON file beside a sample holds the API responses."""

import json
import shutil
import sqlite3

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from cogmatch.engine import GAMES
from cogmatch.server.arena.store import migrations, postgresql
from cogmatch.server.arena.store.database import migrate_database
from cogmatch.server.arena.store.migrations import HEAD_REVISION
from cogmatch.server.arena.store.tables import metadata
from cogmatch.server.match.replay import read_replay, verify_replay
from tests.arena import Arena
from tests.support import ROOT, connect_seat, play_until_end, receive_message, run_cogmatch, send_order

SAMPLES = sorted(ROOT.glob("tests/samples/arena-v*.db"))


def is_superset(actual, expected):
    """Later releases may add fields, and another machine's arithmetic may differ in the last digits."""
    if isinstance(expected, dict):
        return all(is_superset(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_superset, actual, expected, strict=False))
    return actual == (pytest.approx(expected, rel=0, abs=1e-6) if isinstance(expected, float) else expected)


def install_sample(sample, directory):
    (directory / "data").mkdir()
    return shutil.copyfile(sample, directory / "data/arena.db")


def copy_to_postgresql(sample, url, node_id):
    """Copy `sample` to `url` at the same database version, assigning its matches to `node_id`."""
    source_engine = sa.create_engine(f"sqlite:///file:{sample}?immutable=1&uri=true", poolclass=sa.NullPool)
    target_engine = sa.create_engine(postgresql.parse_url(url), poolclass=sa.NullPool)
    with source_engine.connect() as source:
        migrate_database(target_engine, MigrationContext.configure(source).get_current_revision())
        (schema := sa.MetaData()).reflect(source, only=lambda name, _: name != "alembic_version")
        with target_engine.begin() as target:
            for table in schema.sorted_tables:
                for row in source.execute(table.select()).mappings():
                    values = {name: value for name, value in row.items() if value is not None}
                    target.execute(table.insert().values(values))
                if (column := table.autoincrement_column) is not None:
                    sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                    target.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
            target.execute(schema.tables["matches"].update().values(node=node_id))


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
async def test_stored_data_is_intact_and_unfinished_work_resumes(sample, backend, tmp_path, request):
    options = ["--ladder-rate", 0]
    if backend == "sqlite":
        install_sample(sample, tmp_path)
    else:
        url = request.getfixturevalue("shared_postgres").create_database(sample.stem.replace("-", "_"))
        copy_to_postgresql(sample, url, node_id="http://sample.invalid")
        options += ["--database", url, "--public-url", "http://sample.invalid"]
    expected = json.loads(sample.with_suffix(".json").read_text())
    matches, tournaments = expected["lists"]["/matches"], expected["lists"]["/tournaments"]
    with Arena(tmp_path, *options) as arena:
        for path, items in expected["lists"].items():
            assert is_superset(arena.get_all_pages(path), items), path
        for match in matches:
            if match["status"] == "finished":
                verify_replay(read_replay(arena.api.get(f"/matches/{match['id']}/replay.json").content))
        # The version was stored with no digest, so it adopts the first one.
        async with arena.connect_lobby(expected["key"], digest="f" * 64) as lobby:
            assert json.loads(await lobby.recv())["bot"] == "otters/bot@1"
        for digest, bot_id in reversed(expected.get("versions", {}).items()):
            async with arena.connect_lobby(expected["key"], bot="hashed", digest=digest) as lobby:
                assert json.loads(await lobby.recv())["bot"] == bot_id

        (running,) = (match["id"] for match in matches if match["status"] == "running")
        async with connect_seat(
            f"ws://127.0.0.1:{arena.port}/matches/{running}/player?slot=0&token=sample-token"
        ) as seat:
            turn = await receive_message(seat, "turn")
            assert (turn["turn"], turn["view"]["notes"]) == (4, "mine")
            await send_order(seat, 4, {"job": "idle"})
            end = await play_until_end(seat, GAMES["factory-commons"].baselines["steward"])
        assert end["results"]["fallbacks"] == [0]

        (paused,) = (each["id"] for each in tournaments if each["status"] == "paused")
        arena.post(f"/tournaments/{paused}/resume")
        assert "mirror" in arena.wait_for_standings(paused)


def reflect_schema(engine):
    """Return all that defines each table, except the order of its columns."""

    def describe_item(item):
        options = {name: str(value) for name, value in item.get("dialect_options", {}).items()}
        return json.dumps(item | {"dialect_options": options}, default=str, sort_keys=True)

    inspector = sa.inspect(engine)
    readers = inspector.get_columns, inspector.get_indexes, inspector.get_unique_constraints
    return {
        table: [
            inspector.get_pk_constraint(table),
            *(sorted(map(describe_item, read(table))) for read in readers),
        ]
        for table in inspector.get_table_names()
    }


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_a_migrated_database_has_the_schema_of_a_new_one(backend, tmp_path, request):
    schemas = []
    for name, revisions in {"created": [HEAD_REVISION], "migrated": ["1", HEAD_REVISION]}.items():
        url = f"sqlite:///{tmp_path / name}"
        if backend == "postgresql":
            url = postgresql.parse_url(request.getfixturevalue("shared_postgres").create_database(name))
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        for revision in revisions:
            migrate_database(engine, revision)
        schemas.append(reflect_schema(engine))
    assert schemas[0] == schemas[1]
    assert set(schemas[0]) == {*metadata.tables, "alembic_version"}


def test_the_head_revision_is_the_last_migration_and_has_a_sample():
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [HEAD_REVISION]
    assert f"arena-v{HEAD_REVISION}" in [sample.stem for sample in SAMPLES]


def test_a_later_releases_database_is_rejected(tmp_path):
    with sqlite3.connect(install_sample(SAMPLES[0], tmp_path)) as database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    assert (
        "upgrade cogmatch"
        in run_cogmatch("serve", "--port", 0, "--data", "data", cwd=tmp_path, status=1).stderr
    )
