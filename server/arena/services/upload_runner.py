"""Runs uploaded bots in this node's sandboxes."""

import contextlib
import hashlib
import time
from collections.abc import Mapping
from functools import partial

import orjson

from cogmatch.clients.sdk.bot_spec import BotSpec, make_baseline
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.api.uploads import SeatFault, SeatOutput
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.server.arena.models.settings import Settings, UploadSettings
from cogmatch.server.arena.queries import outputs, submissions, tournaments
from cogmatch.server.arena.queries.outcomes import sanitize_cause
from cogmatch.server.arena.services.bundle_cache import BundleCache
from cogmatch.server.arena.services.live_match import LiveMatch
from cogmatch.server.arena.store.store import Store
from cogmatch.server.match.faults import Fault, FaultMonitor
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.runner.match import MatchJob, open_match
from cogmatch.server.runner.sandboxed import SandboxLauncher, make_sandboxed_bot
from cogmatch.server.runner.seats import BotSeat, launch_bots
from cogmatch.server.session.session import MatchSession

VALIDATION_CONFIG = {"player_connect_timeout_seconds": 30}


class UploadRunner:
    def __init__(
        self, store: Store, node_id: str, address: str, settings: Settings, uploads: UploadSettings
    ) -> None:
        """`address` is the host:port at which this process reaches its own seats."""
        self.settings = uploads
        self._store, self._address = store, address
        # Several nodes on one machine may share a data directory.
        directory_name = hashlib.sha256(node_id.encode()).hexdigest()[:16]
        self.bundle_cache = BundleCache(store, settings.data_directory / "bundles" / directory_name)

    async def play_seats(self, live_match: LiveMatch, bot_ids: Mapping[int, str]) -> None:
        """Run the uploaded `bot_ids`, by slot, until the match closes, and store their output."""
        session, entry = live_match.session, live_match.entry
        get_url = partial(live_match.build_seat_url, self._address)
        digests = await self._store.run_query(submissions.get_bot_digests, list(bot_ids.values()))
        secret_seed = await self._store.run_query(tournaments.get_seed, entry.pool) if entry else None
        launcher = SandboxLauncher(self.settings.limits, secret_seed)
        async with contextlib.AsyncExitStack() as stack:
            bots: dict[int, BotSpec] = {}
            for slot, bot_id in bot_ids.items():
                bundle = await stack.enter_async_context(self.bundle_cache.use_bundle(digests[bot_id]))
                bots[slot] = make_sandboxed_bot(bot_id, bundle)
            async with launch_bots(session, bots, launcher, get_url, live_match.fault_monitor) as seats:

                def end_turn() -> None:
                    for seat in seats.values():
                        seat.output.end_turn()

                async def store_outputs() -> None:
                    await self._store_outputs(live_match, seats)

                # Storing before the results too means that no crash leaves a finished match without output.
                live_match.on_turn_played, live_match.before_results = end_turn, store_outputs
                stack.callback(setattr, live_match, "before_results", None)  # It is a reference cycle.
                await session.wait_closed()
        if session.match.results is not None:
            await store_outputs()

    async def _store_outputs(self, live_match: LiveMatch, seats: Mapping[int, BotSeat]) -> None:
        unrated, entry = live_match.unrated_entry, live_match.entry
        seat_outputs = [
            build_seat_output(
                live_match.id, slot, seat.bot.name, seat.output.get_text(), live_match.faults
            ).model_copy(update={"turn_offsets": seat.output.get_turn_offsets()})
            for slot, seat in seats.items()
            # Another owner's matches must not evict an owner's stored outputs.
            if not unrated or unrated.lineup[slot].owner == unrated.challenger
        ]
        if seat_outputs:
            can_expire = not entry or entry.pool in GAMES  # A tournament's outputs are kept.
            await self._store.commit_with_retry(outputs.add_outputs, seat_outputs, can_expire)

    async def play_validation(self, game: Game, name: str, digest: str) -> tuple[Config, MatchRecord]:
        """Play the bundle `digest` in slot 0, with the game's fallback baseline in the others."""
        config = read_config(game, VALIDATION_CONFIG)
        async with self.bundle_cache.use_bundle(digest) as bundle:
            bots = (make_sandboxed_bot(name, bundle), *[make_baseline(game.fallback)] * (config.seats - 1))
            job = MatchJob(game.name, orjson.dumps(VALIDATION_CONFIG), config.seed, bots)
            launcher, monitor = SandboxLauncher(self.settings.limits), FaultMonitor()

            def remove_if_late(session: MatchSession) -> None:
                if monitor.faults and monitor.faults[-1].kind == "late":
                    session.remove_seat(0, "it missed a deadline")

            async with open_match(job.create_match, bots, launcher, remove_if_late, monitor=monitor) as local:
                await local.session.wait_closed()
        return config, local.build_record([bot.name for bot in bots])


def build_seat_output(match_id: str, slot: int, bot_id: str, text: str, faults: list[Fault]) -> SeatOutput:
    return SeatOutput(
        match=match_id,
        slot=slot,
        bot=bot_id,
        output=text.replace("\0", "\ufffd"),  # PostgreSQL's text cannot hold a NUL.
        faults=[
            SeatFault(turn=fault.turn, kind=fault.kind, cause=sanitize_cause(fault.cause))
            for fault in faults
            if fault.slot == slot
        ],
        created_at=time.time(),
    )
