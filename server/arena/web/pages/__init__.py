"""The arena's pages. Without `LOAD_SESSION`, one shows only what the API gives to an anonymous client."""

from cogmatch.server.arena.web.pages import (
    admin,
    assets,
    competitions,
    home,
    ladders,
    matches,
    play,
    team,
    tournaments,
)

ROUTERS = [
    module.router for module in (assets, home, matches, ladders, tournaments, competitions, admin, team, play)
]
