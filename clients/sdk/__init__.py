"""The bot SDK: turns a function from a view to an order into a seat at a match."""

from cogmatch.clients.sdk.bot import Bot, Pass, Turn

# The modules that `child.py` loads avoid `typing`, `inspect` and `dataclasses`, which double its start-up.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cogmatch.clients.sdk.seat import play_seat, run

__all__ = ["Bot", "Pass", "Turn", "play_seat", "run"]


def __getattr__(name: str) -> object:
    """Import the WebSocket client on first use: a bot on a socket pair does not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cogmatch.clients.sdk import seat

    return getattr(seat, name)
