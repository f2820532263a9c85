"""`planner`: a bot for any game, which searches with the forward model."""

from cogmatch.clients.bots.planner.bot import Planner

__all__ = ["Planner"]
