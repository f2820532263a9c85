"""The choices of the forms that start an unrated match."""

from typing import Any

from cogmatch.engine.game import Game
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.services.unrated_matches import choose_config_values


async def describe_seat_choices(node: Node, game: Game, owner: str | None) -> dict[str, Any]:
    """Return the context for the `seat_fields` macro. `owner` is None for a visitor."""
    opponents = await node.unrated_matches.load_opponents(game, owner)
    config = read_config(game, choose_config_values(game, None, opponents.competition))
    return {"opponents": opponents.list_names(), "seat_count": config.seats}
