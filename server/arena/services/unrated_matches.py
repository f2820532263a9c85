"""Starts the unrated matches that owners and visitors request.

They have limits of their own, and never take a sandbox from a rated match.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from random import SystemRandom
from typing import Any

from sqlalchemy import Connection

from cogmatch.engine.game import Game
from cogmatch.protocol.api.teams import NewChallenge, NewUnratedMatch, NewVisitorMatch
from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.protocol.text.names import find_choice, find_game, normalize_name
from cogmatch.server.arena.models.competition import Competition, make_ladder_plan
from cogmatch.server.arena.models.lineup import Participant, UnratedEntry, get_sources
from cogmatch.server.arena.models.plan import RATED_TIMEOUTS
from cogmatch.server.arena.models.settings import Settings
from cogmatch.server.arena.queries import bots, challenges, matches
from cogmatch.server.arena.queries.opponents import Opponents
from cogmatch.server.arena.services.live_match import LiveMatch
from cogmatch.server.arena.services.match_manager import MatchLimitError, MatchManager
from cogmatch.server.arena.store.store import Store

VISITOR_CONNECT_TIMEOUT_SECONDS = 300
MAX_UPLOADS_PER_VISITOR_MATCH = 3


class UnratedMatchService:
    def __init__(self, store: Store, node_id: str, settings: Settings, match_manager: MatchManager) -> None:
        self._store, self._node_id, self._settings = store, node_id, settings
        self._match_manager = match_manager
        self._open_lock = asyncio.Lock()
        """Held from the check of a node's limit until the match is live, and so counts towards it."""

    async def load_opponents(self, game: Game, owner: str | None) -> Opponents:
        return await self._store.run_query(Opponents, game, owner, self._settings.uploads is not None)

    async def start_challenge(self, owner: str, request: NewChallenge) -> LiveMatch:
        game = _find_game(request)
        opponents = await self.load_opponents(game, owner)
        values = choose_config_values(game, request.variant, opponents.competition)
        own_seats = [opponents.find_own_bot(request.bot)]
        lineup = _build_lineup(read_config(game, values), request, own_seats, opponents)
        async with self._open_lock:
            if (uploads := self._settings.uploads) and get_sources(lineup, "uploaded"):
                challenge_lineups = [entry.lineup for entry in self._list_live_entries() if entry.challenger]
                sandbox_count = sum(len(get_sources(each, "uploaded")) for each in challenge_lineups)
                if sandbox_count >= uploads.max_sandboxes / 2:
                    raise MatchLimitError("this node has no free sandbox for a challenge; try again shortly")
            return await self._open_match(game, values, UnratedEntry(lineup, owner))

    async def start_visitor_match(
        self, request: NewVisitorMatch, charge_quota: Callable[[], None]
    ) -> LiveMatch:
        """`charge_quota` is called once the request is valid and the node has capacity. It may raise."""
        game, limits = _find_game(request), self._settings.visitors
        values = choose_config_values(game, request.variant) | {
            "player_connect_timeout_seconds": VISITOR_CONNECT_TIMEOUT_SECONDS,
            "order_timeout_seconds": limits.turn_seconds,
        }
        if request.people > (config := read_config(game, values)).seats:
            raise InvalidInputError(f"people: {game.title} has {config.seats} seats")
        people = [Participant(f"visitor {number + 1}", "person") for number in range(request.people)]
        lineup = _build_lineup(config, request, people, await self.load_opponents(game, None))
        if len(get_sources(lineup, "uploaded")) > MAX_UPLOADS_PER_VISITOR_MATCH:
            raise InvalidInputError(
                f"opponents: at most {MAX_UPLOADS_PER_VISITOR_MATCH} can be uploaded bots"
            )
        async with self._open_lock:
            if sum(not entry.challenger for entry in self._list_live_entries()) >= limits.max_matches:
                raise MatchLimitError(
                    f"this node is at its limit of {limits.max_matches} visitors' matches; try again later"
                )
            charge_quota()
            return await self._open_match(game, values, UnratedEntry(lineup, None))

    def _list_live_entries(self) -> list[UnratedEntry]:
        return [match.unrated_entry for match in self._match_manager.live.values() if match.unrated_entry]

    async def _open_match(self, game: Game, values: dict[str, Any], entry: UnratedEntry) -> LiveMatch:
        names = [participant.name for participant in entry.lineup]
        config = read_config(game, values, players=names)
        return await self._match_manager.open_unrated_match(
            config,
            entry,
            lambda connection, match_id: self._insert_match(connection, match_id, config, entry),
        )

    def _insert_match(
        self, connection: Connection, match_id: str, config: Config, entry: UnratedEntry
    ) -> bool:
        if entry.challenger:
            challenges.add_challenge(
                connection, match_id, entry.challenger, self._settings.challenges_per_hour
            )
        remote = get_sources(entry.lineup, "remote")
        online = bots.list_available(connection, remote.values())
        for bot_id in remote.values():
            bot = online.get(bot_id)
            # The last free match of another owner's bot is reserved for rated play.
            if not bot or bot.free_capacity < (1 if bot.owner == entry.challenger else 2):
                raise MatchLimitError(f"the remote bot {bot_id} has no capacity for an unrated match now")
        matches.create_unrated_match(connection, match_id, self._node_id, config, entry)
        return True


def choose_config_values(
    game: Game, variant: str | None, competition: Competition | None = None
) -> dict[str, Any]:
    """Prefer an unfinished `competition`'s config for `variant`, or a random one if `variant` is None."""
    if competition and not competition.is_over:
        configs = make_ladder_plan(competition.rules).configs
        if values := configs.get(normalize_name(variant or SystemRandom().choice(list(configs)))):
            return values
    with prefix_errors("variant"):
        return {**RATED_TIMEOUTS, **(find_choice("variant", variant, game.variants) if variant else {})}


def _find_game(request: NewUnratedMatch) -> Game:
    with prefix_errors("game"):
        return find_game(request.game)


def _build_lineup(
    config: Config, request: NewUnratedMatch, own_seats: list[Participant], opponents: Opponents
) -> tuple[Participant, ...]:
    """Fill the remaining seats with the fallback, and shuffle, because a slot can be an advantage."""
    free_count = config.seats - len(own_seats)
    if len(request.opponents) > free_count:
        raise InvalidInputError(f"opponents: {len(request.opponents)} are named, for {free_count} free seats")
    names = request.opponents + [config.game.fallback] * (free_count - len(request.opponents))
    lineup = [*own_seats, *map(opponents.find_opponent, names)]
    for bot_id, seat_count in Counter(get_sources(lineup, "remote").values()).items():
        if seat_count > 1:
            raise InvalidInputError(f"opponents: the remote bot {bot_id} can have only one seat")
    SystemRandom().shuffle(lineup)
    return tuple(lineup)
