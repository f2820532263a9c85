"""The ladder: starts rated matches among the available bots at a fixed rate."""

import asyncio
import contextlib
import math
import time
from random import SystemRandom

from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.api.competition import CompetitionRules
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.models.bot_ids import get_owner, strip_version
from cogmatch.server.arena.models.competition import make_ladder_plan
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.models.plan import RATED_TIMEOUTS
from cogmatch.server.arena.queries import bots, competition_reads, tournaments, versions
from cogmatch.server.arena.services.match_manager import MatchLimitError, MatchManager
from cogmatch.server.arena.services.standings_cache import StandingsCache
from cogmatch.server.arena.store.store import Store
from cogmatch.server.scheduling.ladder import LadderBot, choose_ladder_lineup

MARGINS_MAX_AGE_SECONDS = 10.0
"""The maximum age of the cached rating margins from which lineups are chosen."""


class Ladder:
    def __init__(
        self,
        store: Store,
        match_manager: MatchManager,
        standings_cache: StandingsCache,
        matches_per_minute: float,
    ) -> None:
        self._store, self._match_manager, self._standings_cache = store, match_manager, standings_cache
        self._interval_seconds = 60 / matches_per_minute
        self._margins: dict[str, tuple[float, dict[str, float | None]]] = {}

    async def start_round(self) -> float:
        """Start each game's matches, and return the seconds until the next round."""
        # In a fixed order, the first game would take every sandbox that becomes free.
        for game in SystemRandom().sample(list(GAMES.values()), len(GAMES)):
            if free_bots := await self._list_free_bots(game):
                await self._start_matches(game, free_bots)
        return self._interval_seconds

    async def _list_free_bots(self, game: Game) -> list[Participant]:
        online = await self._store.run_query(bots.list_available)
        free_bots = [
            Participant(bot.id, "remote", bot.id)
            for bot in online.values()
            if game.name in bot.games and bot.free_capacity > 0
        ]
        if self._match_manager.has_free_sandbox:
            uploads = await self._store.run_query(versions.list_ladder_uploads, game.name)
            free_bots += [Participant(upload.bot, "uploaded", upload.bot) for upload in uploads]
        return free_bots

    async def _start_matches(self, game: Game, free_bots: list[Participant]) -> None:
        """Start one match for a competition's teams, and one for the other owners."""
        entrant_ids = await self._store.run_query(tournaments.list_running_entrants)
        rules = await self._store.run_query(competition_reads.get_ladder_rules, game.name, time.time())
        eligible = [
            bot
            for bot in free_bots
            if bot.owner not in rules.excluded_owners
            and not {bot.name, strip_version(bot.name)} & entrant_ids
        ]
        for is_team in True, False:
            if group := [bot for bot in eligible if (bot.owner in rules.team_owners) == is_team]:
                await self._start_match(game, group, rules.competition)

    async def _start_match(
        self, game: Game, group: list[Participant], rules: CompetitionRules | None
    ) -> None:
        margins = await self._get_margins(game)
        by_name = {bot.name: bot for bot in group}
        values, house = RATED_TIMEOUTS, [game.fallback]
        if rules:
            plan = make_ladder_plan(rules)
            values, house = SystemRandom().choice(list(plan.configs.values())), plan.house
        active, _ = await self._store.run_query(versions.list_active_and_newest, game.name)
        available = [LadderBot(name, get_owner(name), margins.get(name), name in active) for name in by_name]
        seats = read_config(game, values).seats
        if names := choose_ladder_lineup(available, seats=seats, house=house, rng=SystemRandom()):
            lineup = tuple(by_name.get(name) or Participant(name, "baseline", name) for name in names)
            config = read_config(game, values, players=list(names))
            with contextlib.suppress(MatchLimitError):
                await self._match_manager.open_match(config, RatedEntry(game.name, None, lineup))

    async def _get_margins(self, game: Game) -> dict[str, float | None]:
        loaded_at, margins = self._margins.get(game.name, (-math.inf, {}))
        if time.monotonic() > loaded_at + MARGINS_MAX_AGE_SECONDS:
            standings = await asyncio.to_thread(self._standings_cache.get_standings, game.name)
            margins = {row.bot: row.rating.margin if row.rating else None for row in standings}
            self._margins[game.name] = time.monotonic(), margins
        return margins
