"""Finds the games that a bot plays, by asking it for one order in each."""

import asyncio
from functools import partial

from cogmatch.clients.bots import BUNDLED
from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot, make_baseline
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import Match
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import open_match
from cogmatch.server.session.session import MatchSession

START_SECONDS = 60


async def detect_games(bot: BotSpec) -> list[str]:
    if isinstance(bot, PythonBot) and bot.is_baseline:
        return [name for name, game in GAMES.items() if bot.source in game.policies]
    if isinstance(bot, PythonBot) and bot.source in BUNDLED.values():
        return list(GAMES)
    has_ordered = await asyncio.gather(*[try_first_turn(game, bot) for game in GAMES.values()])
    if games := [name for name, is_playable in zip(GAMES, has_ordered) if is_playable]:
        return games
    raise InvalidInputError(
        f"{bot.name} gave no valid first order in any game; see why with: cogmatch check GAME BOT"
    )


async def try_first_turn(game: Game, bot: BotSpec) -> bool:
    """Play a match that ends after one turn, and return whether `bot` gave a valid order."""
    config = read_config(game, player_connect_timeout_seconds=START_SECONDS, seed=0)
    bots = [bot, *[make_baseline(game.fallback)] * (config.seats - 1)]

    def end_match(session: MatchSession) -> None:
        session.match.end_early()

    create_match = partial(Match, config, quorum=config.seats)
    async with open_match(create_match, bots, Launcher(echo_output=False), end_match) as local:
        await local.session.wait_closed()
    turns = local.session.match.turns
    return bool(turns) and turns[0][0]["source"] != "fallback"
