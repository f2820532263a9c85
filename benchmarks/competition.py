"""A competition of 40 teams and of 400: its command, its pages and its export."""

import csv
import itertools
import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import httpx
from websockets.sync.client import connect

from benchmarks.measure import COGMATCH, MIB, Row, Run, Server, measure_command, start_server
from benchmarks.workload import SEATS, generate_order
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.match.machine import Match, Step
from cogmatch.server.match.record import MatchRecord

GAME = "factory-commons"
MATCHES_PER_TEAM = 25
DISTINCT_GAME_COUNT = 500


def benchmark_competition(run: Run) -> Iterator[Row]:
    """Each row of the larger size is compared with the same row of the usual size."""
    usual_values: dict[str, float] = {}
    for team_count in run.get_sizes(40, 3):
        yield Row(f"A competition, with {MATCHES_PER_TEAM} ladder matches per team", team_count, "teams")
        for row in _measure_competition(run, team_count):
            yield row._replace(baseline=usual_values.get(row.label), baseline_label="usual")
            usual_values[row.label] = row.value


def _measure_competition(run: Run, team_count: int) -> Iterator[Row]:
    data, keys_path = f"competition-{team_count}", run.directory / f"keys-{team_count}.csv"
    serve_argv = [*COGMATCH, "serve", "--port", 0, "--ladder-rate", 0, "--data", data]
    roster = [f"Team {random.randbytes(6).hex()}" for _ in range(team_count)]
    (run.directory / "course.toml").write_text(
        f'name = "Course"\ngame = "{GAME}"\nfinal_matches = 1000\nroster = {roster}\n'
        f"closes_at = {(datetime.now(UTC) + timedelta(days=1)).isoformat()}"
    )
    with start_server(serve_argv, run.directory) as arena:
        yield from _measure_command(
            run, arena, "competition", "course.toml", "--data", data, "--keys", keys_path
        )
        keys = {row["owner"]: row["key"] for row in csv.DictReader(keys_path.open(encoding="utf-8-sig"))}
        for key in keys.values():
            url = f"ws://{arena.address}/lobby?bot=bot&games={GAME}"
            with connect(url, additional_headers={"Authorization": f"Bearer {key}"}, proxy=None) as lobby:
                lobby.recv()
    match_id, owner = _store_ladder_matches(run, data, list(keys))
    admin_token = (run.directory / data / "admin-token").read_text().strip()
    with start_server(serve_argv, run.directory) as arena:
        for label, path, token in [
            ("the competition's page", "/competitions/course", None),
            ("its standings, as JSON", "/api/competitions/course/standings?limit=500", None),
            ("the ladder's page", f"/ladders/{GAME}", None),
            ("a bot's page", f"/ladders/{GAME}/bot?name={owner}/bot@1", None),
            ("the team page", "/team", keys[owner]),
            ("a seat's report", f"/team/report?match={match_id}", keys[owner]),
            ("the admin page", "/admin", admin_token),
            ("grades.csv", "/api/competitions/course/grades.csv", admin_token),
        ]:
            yield _measure_page(run, arena, label, path, token)
        yield from _measure_command(run, arena, "export", site := run.directory / f"site-{team_count}")
        yield Row("    the site's size", sum(path.stat().st_size for path in site.iterdir()) / MIB, "MiB")


def _measure_command(run: Run, arena: Server, name: str, *arguments: object) -> Iterator[Row]:
    started_ms = arena.get_cpu_ms()
    cost = measure_command([*COGMATCH, name, *arguments, "--arena", f"http://{arena.address}"], run.directory)
    yield Row(f"  cogmatch {name}, start to exit", cost.wall_ms, "ms")
    yield Row(f"    CPU for {name}, in the command", cost.cpu_ms, "ms")
    yield Row(f"    CPU for {name}, in the arena", arena.get_cpu_ms() - started_ms, "ms")


def _measure_page(run: Run, arena: Server, label: str, path: str, token: str | None) -> Row:
    headers, repeats = {"Authorization": f"Bearer {token}"} if token else {}, run.get_size(10, 1)
    with httpx.Client(base_url=f"http://{arena.address}", headers=headers, trust_env=False) as client:
        size = len(client.get(path, timeout=60).raise_for_status().content)
        started_ms = arena.get_cpu_ms()
        for _ in range(repeats):
            client.get(path).raise_for_status()
    cpu_ms = (arena.get_cpu_ms() - started_ms) / repeats
    return Row(f"  {label}: the arena's CPU", cpu_ms, "ms", note=f"{size / 1000:.0f} kB")


def _store_ladder_matches(run: Run, data: str, owners: list[str]) -> tuple[str, str]:
    """Store games of random orders among random teams. Return a match's id, and one of its owners."""
    games = itertools.cycle([_play_random_game() for _ in range(run.get_size(DISTINCT_GAME_COUNT, 5))])
    bots = [Participant(f"{owner}/bot@1", "remote", f"{owner}/bot@1") for owner in owners]
    completed = []
    for match in itertools.islice(games, MATCHES_PER_TEAM * len(owners)):
        assert match.results is not None
        entry = RatedEntry(GAME, None, tuple(random.sample(bots, SEATS[GAME])))
        record = MatchRecord.from_turns(match.results, match.turns, entry.names, [])
        config_values = match.config.dump_public() | {"seed": match.config.seed, "players": entry.names}
        completed.append(matches.CompletedMatch(entry, match.config.setup["variant"], config_values, record))
    with open_database(run.directory / data, None) as engine, engine.begin() as connection:
        matches.add_completed(connection, "local", completed)
        match_id = connection.exec_driver_sql("SELECT id FROM matches ORDER BY serial").scalars().first()
    return str(match_id), str(completed[0].entry.lineup[0].owner)


def _play_random_game() -> Match:
    match = Match(read_config(GAMES[GAME], seed=random.getrandbits(30)), now := time.monotonic())
    match.record_frames = False
    for slot in range(SEATS[GAME]):
        match.connect_seat(slot, now)
    step = match.advance_time(now)
    while step is Step.OPENED:
        for slot in range(SEATS[GAME]):
            match.submit_order(slot, match.turn, generate_order(GAME), now)
        match.advance_time(now := match.get_next_deadline())
        step = match.release_turn(now)
    return match
