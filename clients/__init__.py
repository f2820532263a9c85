"""Everything that connects to a match: the bot SDK, bundled bots, RL adapters and the browser viewer."""

from cogmatch.clients.sdk.bot import Pass, Turn

__all__ = ["Pass", "Turn"]
