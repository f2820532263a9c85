"""Regenerates the sample of the unreleased database version: `python -m tests.samples.make_arena_sample`.

It upgrades the previous version's sample in a real arena, and adds the data that is new in this version.
Never regenerate the sample of a released version.
"""

import asyncio
import contextlib
import json
import shutil
import sqlite3
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.arena import Arena
from tests.support import wait_until
from tests.uploads import GAME, OPERATOR, Owner, start_tournament

PREVIOUS_SAMPLE = Path(__file__).with_name("arena-v1.db")
SAMPLE = Path(__file__).with_name("arena-v2.db")


async def add_new_data(arena, expected):
    """Use each table and column that this version adds, and record in `expected` what a test needs."""
    expected["versions"] = {}
    for digest in "a" * 64, "b" * 64:
        async with arena.connect_lobby(expected["key"], bot="hashed", digest=digest) as lobby:
            expected["versions"][digest] = json.loads(await lobby.recv())["bot"]
    await asyncio.to_thread(add_uploads, arena, expected)
    await asyncio.to_thread(add_competition, arena, expected)


def add_uploads(arena, expected):
    owner = Owner(arena, "uploader")
    for source in "print('sample')\n" + OPERATOR, OPERATOR, "raise SystemExit":
        owner.submit(source)
    owner.request("PUT", "/versions/active", json={"game": GAME, "bot": "uploader/bot@1"}).raise_for_status()
    arena.wait_for_standings(start_tournament(arena, "uploader/bot", "steward", matches=1))
    wait_until(lambda: owner.get("/outputs")["items"])
    owner.play_challenge("uploader/bot@2")
    owner.request("POST", "/session").raise_for_status()
    expected["lists"] |= dict.fromkeys(["/submissions", "/outputs", "/challenges"])


def add_competition(arena, expected):
    """It is finished, so that its phase does not depend on the date."""
    definition = {"name": "Cup", "game": GAME, "roster": ["Uploader", "Absent"], "final_matches": 3}
    closes_at = datetime.now(UTC) + timedelta(seconds=5)
    arena.post("/competitions", **definition, closes_at=closes_at.isoformat())
    arena.post(
        "/competitions/cup/extend", closes_at=(closes_at + timedelta(seconds=2)).isoformat(), reason="outage"
    )
    arena.post("/competitions/cup/disqualify", team="absent", reason="copied")
    arena.wait_for_standings(final := wait_until(lambda: arena.get("/competitions/cup")["final"]))
    arena.post(
        "/competitions/cup/void",
        match=arena.get("/matches", tournament=final)["items"][0]["id"],
        reason="overload",
    )
    wait_until(lambda: len(arena.get("/outputs", bot="uploader/bot@1")["items"]) >= 5)
    expected["lists"] |= dict.fromkeys(
        ["/competitions", "/competitions/cup/actions", "/competitions/cup/standings"]
    )


def write_sample(directory):
    expected = json.loads(PREVIOUS_SAMPLE.with_suffix(".json").read_text())
    (directory / "data").mkdir()
    database_path = shutil.copyfile(PREVIOUS_SAMPLE, directory / "data/arena.db")
    with Arena(directory, "--ladder-rate", 0, "--uploads") as arena:
        asyncio.run(add_new_data(arena, expected))
        expected["lists"] = {path: arena.get_all_pages(path) for path in expected["lists"]}
        arena.process.terminate()
        arena.process.wait()
    SAMPLE.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(database_path)) as database:
        database.execute("VACUUM INTO ?", [str(SAMPLE)])
    SAMPLE.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_sample(Path(temporary_directory))
