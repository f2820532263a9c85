"""Batches with no remote or uploaded entrant: played in worker processes, and stored as they finish."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from itertools import takewhile

import orjson

from cogmatch.clients.bots.llm.ledger import verify_budget
from cogmatch.clients.sdk.bot_spec import make_baseline
from cogmatch.server.arena.models.lineup import RatedEntry
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.services.metrics import Metrics
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.tournaments.run import TournamentRun
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.runner.worker_pool import WorkerPool

STORE_INTERVAL_SECONDS = 0.25


def play_local_batch(
    run: TournamentRun,
    fixture_indexes: list[int],
    pool: WorkerPool,
    store: Store,
    node_id: str,
    metrics: Metrics,
) -> None:
    """Play the fixtures at `fixture_indexes`. Returns early if the tournament stops running."""
    plan = run.plan
    config_json = {variant: orjson.dumps(config) for variant, config in plan.configs.items()}
    in_progress: dict[int, tuple[RatedEntry, str]] = {}
    """The entry and variant of each job, by its `id`."""

    def generate_jobs() -> Iterator[MatchJob]:
        for fixture_index in takewhile(lambda _: run.is_running, fixture_indexes):
            fixture, entry = plan.get_fixture(run.id, fixture_index)
            entry = run.suspensions.mark_absent(entry)
            bots = tuple(
                make_baseline(each.source) if each.kind == "baseline" else run.bot_specs[each.name]
                for each in entry.lineup
            )
            absent_slots = tuple(entry.get_sources("absent"))
            job = MatchJob(
                plan.game, config_json[fixture.variant], fixture.seed, bots, absent_slots, rated=True
            )
            in_progress[id(job)] = entry, fixture.variant
            yield job

    unstored: list[matches.CompletedMatch] = []
    writes: list[Future[None]] = []
    stored_at = 0.0

    def store_matches() -> None:
        nonlocal unstored, stored_at
        if unstored:
            run.journals.store_digests(store, {name for match in unstored for name in match.entry.names})
            writes.append(
                store.commit_from_thread(partial(matches.add_completed, node_id=node_id, completed=unstored))
            )
        unstored, stored_at = [], time.monotonic()

    try:
        for job, record in pool.play_jobs(generate_jobs(), should_stop=run.stopping.is_set):
            if any(record.results["fallbacks"]):  # Turns that a model was denied must not be rated.
                verify_budget(os.environ)
            entry, variant = in_progress.pop(id(job))
            record.results["names"] = entry.names
            run.suspensions.record_match(entry, record.faults)
            metrics.count_match(plan.game, record.results["ending"], record.results)
            config_values = plan.configs[variant] | {"seed": job.seed, "players": entry.names}
            unstored.append(matches.CompletedMatch(entry, variant, config_values, record))
            if time.monotonic() > stored_at + STORE_INTERVAL_SECONDS:
                store_matches()
    finally:
        store_matches()
    for write in writes:
        write.result()
