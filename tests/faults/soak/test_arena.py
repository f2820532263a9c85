"""Many matches on one arena, with a fifth of the seats misbehaving. `-s` prints the progress.

A round has unrated matches of both games, a tournament of remote bots, and one of uploaded and remote bots.
"""

import asyncio
import gc
import json
import random
import time
from collections import Counter, defaultdict, deque
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import pytest
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from cogmatch.cli import GC_THRESHOLD
from cogmatch.engine import GAMES
from cogmatch.protocol.wire import MAX_MATCHES_PER_BOT, MAX_MESSAGE_BYTES
from cogmatch.server.transport.uvicorn_http import LimitedHttpProtocol, raise_descriptor_limit
from cogmatch.server.transport.uvicorn_websocket import Socket
from tests.arena import Arena
from tests.faults.matches import fetch_verified_replay, verify_tournament_records
from tests.faults.soak.seats import MISBEHAVIORS, Seat
from tests.faults.soak.support import (
    BOT_PATH,
    STALL_TIMEOUT_SECONDS,
    assert_flat,
    build_soak_config,
    list_bot_names,
    measure_cpu_seconds,
    measure_usage,
    verify_seat,
)
from tests.support import connect_seat, require_program, serve_session, wait_until
from tests.uploads import GAME, Owner

MAX_LIVE_MATCHES = 600
MAX_ABANDONED_SOCKETS = 300
POOLED_DESCRIPTORS = 40
"""For the connections that the pools of two databases keep, and the test's own to the API."""


class SoakSize(NamedTuple):
    """The match counts are per round."""

    round_count: int
    unrated_count: int
    remote_count: int
    sandboxed_count: int
    uploaded_bot_names: list[str]
    order_timeout_seconds: float
    """Long enough for this process to answer on a busy machine. Waiting for it costs no CPU."""


LONG_SIZE = SoakSize(10, 720, 250, 30, list_bot_names(5), 5)
DEFAULT_SIZE = SoakSize(1, 40, 0, 4, list_bot_names(2), 5)


def read_metric(arena, name):
    families = text_string_to_metric_families(arena.api.get("/metrics").raise_for_status().text)
    values = [sample.value for family in families for sample in family.samples if sample.name == name]
    assert values, f"no {name} in /metrics"
    return round(sum(values))


class Soak:
    def __init__(self, arena, size):
        self.arena, self.size, self.rng = arena, size, random.Random(7)
        self.results = {}
        """Each verified match's results as JSON, because the garbage collector skips strings."""
        self.seat_counts, self.max_good_latency_ms = Counter(), 0
        self.abandoned_transports = deque()
        self.invited_seats = defaultdict(dict)
        """By match id and slot: the seat, and the task that plays it."""
        owners = {name: Owner(arena, name) for name in size.uploaded_bot_names}
        submissions = [
            owner.submit(BOT_PATH.read_text(), filename=f"{name}.py") for name, owner in owners.items()
        ]
        assert [submission["cause"] for submission in submissions] == [None] * len(owners)
        self.uploaded_bots = [submission["bot"] for submission in submissions]
        self.remote_keys = {f"remote-{n}": arena.issue_key(f"remote-{n}") for n in range(2 * len(owners))}
        self.remote_bots = [f"{owner}/bot@1" for owner in self.remote_keys]

    async def play_round(self):
        size, mixed_bots = self.size, self.uploaded_bots + self.remote_bots[::2]
        async with asyncio.TaskGroup() as group:
            lobbies = [group.create_task(self.accept_invitations(name, group)) for name in self.remote_keys]
            group.create_task(self.play_unrated_matches(size.unrated_count))
            await asyncio.gather(
                self.play_tournament(self.remote_bots, size.remote_count),
                self.play_tournament(mixed_bots, size.sandboxed_count),
            )
            for lobby in lobbies:
                lobby.cancel()
        assert not self.invited_seats, "these matches have no result"

    async def play_unrated_matches(self, match_count):
        semaphore = asyncio.Semaphore(MAX_LIVE_MATCHES)
        async with asyncio.TaskGroup() as group:
            for _ in range(match_count):
                await semaphore.acquire()
                game = self.rng.choice(list(GAMES))
                config = build_soak_config(game, self.size.order_timeout_seconds) | {
                    "seed": self.rng.getrandbits(30)
                }
                match_id, urls = await asyncio.to_thread(self.arena.open_match, game, **config)
                seats = [Seat(game, url, f"{match_id}-{slot}", self.rng) for slot, url in enumerate(urls)]
                task = group.create_task(self.play_unrated_match(match_id, seats))
                task.add_done_callback(lambda _: semaphore.release())

    async def play_unrated_match(self, match_id, seats):
        await asyncio.gather(*map(self.play_seat, seats))
        if not any(seat.received_results for seat in seats):
            await self.wait_for_finish(f"/matches/{match_id}")
        await self.verify_match(match_id, dict(enumerate(seats)))

    async def play_seat(self, seat):
        self.seat_counts[seat.misbehavior.__name__ if seat.misbehavior else "good remote"] += 1
        await seat.play_until_end()
        if not seat.socket.transport.is_closing():
            self.abandoned_transports.append(seat.socket.transport)

    async def accept_invitations(self, owner, group):
        """Stay in the lobby. Reconnecting ends a suspension."""
        seen_match_ids = set()
        while True:
            async with self.arena.connect_lobby(
                self.remote_keys[owner], matches=MAX_MATCHES_PER_BOT
            ) as lobby:
                while "suspension" not in (message := json.loads(await lobby.recv())):
                    for invitation in message.get("seats", []):
                        if (match_id := invitation["match"]) not in seen_match_ids:
                            seen_match_ids.add(match_id)
                            seat = Seat(GAME, invitation["url"], owner, self.rng)
                            slot = int(parse_qs(urlsplit(seat.url).query)["slot"][0])
                            self.invited_seats[match_id][slot] = seat, group.create_task(self.play_seat(seat))

    async def play_tournament(self, bots, match_count):
        if not match_count:
            return
        values = {
            "matches": match_count,
            "config": build_soak_config(GAME, self.size.order_timeout_seconds),
            "seed": self.rng.getrandbits(30),
        }
        values["entrants"] = [{"remote": bot} for bot in bots]
        tournament_id = (await asyncio.to_thread(self.arena.post, "/tournaments", game=GAME, **values))["id"]
        await self.wait_for_finish(f"/tournaments/{tournament_id}")
        stored = await asyncio.to_thread(verify_tournament_records, self.arena, tournament_id, match_count)
        for match_id, results in stored.items():
            invited = self.invited_seats.pop(match_id, {})
            await asyncio.gather(*[task for _, task in invited.values()])
            for slot, bot in enumerate(results["names"]):
                assert (
                    bot == f"{invited[slot][0].name}/bot@1" if slot in invited else bot in self.uploaded_bots
                )
            await self.verify_match(match_id, {slot: seat for slot, (seat, _) in invited.items()})

    async def wait_for_finish(self, path):
        """Only a stall times out."""
        previous, loop = None, asyncio.get_running_loop()
        async with asyncio.timeout(None) as timeout:
            while (current := await asyncio.to_thread(self.arena.get, path))["status"] != "finished":
                if current != previous:
                    timeout.reschedule(loop.time() + STALL_TIMEOUT_SECONDS)
                previous = current
                await asyncio.sleep(0.5)

    async def verify_match(self, match_id, remote_seats):
        """`remote_seats` is by slot, and uploaded bots played the other slots."""
        while len(self.abandoned_transports) > MAX_ABANDONED_SOCKETS:
            self.abandoned_transports.popleft().abort()
        replay = await asyncio.to_thread(fetch_verified_replay, self.arena, match_id)
        results, turns = replay["results"], [turn["orders"] for turn in replay["turns"]]
        assert match_id not in self.results
        self.results[match_id] = json.dumps(results, sort_keys=True)
        for slot, bot in enumerate(results["names"]):
            if seat := remote_seats.get(slot):
                name, is_good = seat.name, not seat.misbehavior
                assert seat.received_results == [results] or not (is_good or seat.received_results)
            else:
                name, is_good = bot.partition("/")[0], bot.startswith("good")
                self.seat_counts["good uploaded" if is_good else "faulty uploaded"] += 1
                page = await asyncio.to_thread(self.arena.get, "/outputs", match=match_id, bot=bot)
                assert [seat["output"].split()[0] for seat in page["items"]] == [name]
            latency_ms = verify_seat(turns, results, slot, name, is_good)
            self.max_good_latency_ms = max(self.max_good_latency_ms, latency_ms)


@pytest.fixture
def infrequent_gc():
    """This process plays the well-behaved seats, so its garbage collection pauses would make them late."""
    original_threshold = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    yield
    gc.set_threshold(*original_threshold)
    gc.unfreeze()


@pytest.mark.timeout(4 * 3600)
@pytest.mark.usefixtures("infrequent_gc")
@require_program("bwrap")
@pytest.mark.slow
def test_misbehaving_seats_cause_no_missed_turn_lost_result_or_leak(tmp_path, long):
    size, samples, temporary_directory = LONG_SIZE if long else DEFAULT_SIZE, [], tmp_path / "tmp"
    temporary_directory.mkdir()
    raise_descriptor_limit()  # This process needs as many descriptors as the arena.

    def measure_arena():
        return measure_usage(arena.process.pid, temporary_directory, tmp_path / "data")

    def is_idle():
        """The arena must have closed the abandoned connections, and ended every sandbox."""
        usage = measure_arena()
        return (
            usage.process_count == initial.process_count
            and usage.descriptor_count <= initial.descriptor_count + POOLED_DESCRIPTORS
            and read_metric(arena, "cogmatch_tasks") <= initial_task_count
        )

    async def play_rounds():
        try:
            for _ in range(size.round_count):
                await soak.play_round()
                await asyncio.to_thread(wait_until, is_idle, lambda: f"{measure_arena()}, from {initial}")
                samples.append(measure_arena())
                print(
                    f"\n{len(soak.results)} matches in {time.monotonic() - started_at:.0f} s; CPU: arena and "
                    f"bots {measure_cpu_seconds(arena.process.pid):.0f} s, test {time.process_time():.0f} s; "
                    f"{samples[-1]}; slowest good order {soak.max_good_latency_ms} ms; {soak.seat_counts}",
                    flush=True,
                )
        finally:
            for transport in soak.abandoned_transports:
                transport.abort()

    with Arena(tmp_path, "--uploads", "--ladder-rate", 0, env={"TMPDIR": str(temporary_directory)}) as arena:
        initial, initial_task_count = measure_arena(), read_metric(arena, "cogmatch_tasks")
        soak, started_at = Soak(arena, size), time.monotonic()
        validation_ids = {match["id"] for match in arena.get_all_pages("/matches")}
        uvloop.run(play_rounds())
        stored = [match for match in arena.get_all_pages("/matches") if match["id"] not in validation_ids]
        match_count = size.round_count * (size.unrated_count + size.remote_count + size.sandboxed_count)
        assert len(stored) == read_metric(arena, "cogmatch_matches_total") == match_count
        assert {each["id"]: json.dumps(each["results"], sort_keys=True) for each in stored} == soak.results
    assert arena.process.output.count("Match over") == match_count
    assert "Traceback" not in arena.process.output
    assert '"error"' not in arena.process.output
    assert {each.__name__ for each in MISBEHAVIORS} | {"good uploaded", "faulty uploaded"} < {
        *soak.seat_counts
    }
    assert not list(temporary_directory.iterdir())
    if long:
        assert_flat(samples)
    else:
        assert samples[-1].memory_mib < initial.memory_mib + 100


async def test_a_closed_seat_is_freed_without_garbage_collection():
    def count_connections():
        return sum(type(each) in (LimitedHttpProtocol, Socket) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = count_connections()
        async with serve_session("factory-commons") as session:
            closing_seat, aborting_seat, oversized_seat = [await connect_seat(url) for url in session.urls]
            assert count_connections() == before + 3
            await closing_seat.close()
            aborting_seat.transport.abort()
            await oversized_seat.send(" " * (MAX_MESSAGE_BYTES + 1))
            await oversized_seat.wait_closed()
            async with asyncio.timeout(30):
                while count_connections() > before:
                    await asyncio.sleep(0.1)
    finally:
        gc.enable()
