"""One page of a pool's standings."""

from typing import NamedTuple

from cogmatch.protocol.api.arena import Standing
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries.paging import PageRequest, paginate_list
from cogmatch.server.arena.web.api.pools import load_standings


class Leaderboard(NamedTuple):
    url: str
    """The pool's page. Its API routes have the same path under `api/`."""
    rows: list[Standing]
    next_cursor: int | None
    bot_count: int
    """On all pages."""


async def load_leaderboard(node: Node, pool: str, url: str, pagination: PageRequest) -> Leaderboard:
    standings = await load_standings(node, pool)
    return Leaderboard(url, *paginate_list(standings, pagination), len(standings))
