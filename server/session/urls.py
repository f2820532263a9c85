"""The URLs of a match's seats and spectators."""

from urllib.parse import quote

from cogmatch.protocol.match.config import Config


def build_seat_query(config: Config, slot: int) -> str:
    return f"slot={slot}&token={quote(config.tokens[slot], safe='')}"


def build_seat_url(config: Config, address: str, slot: int) -> str:
    """Return the WebSocket URL of `slot` on the single-match server at `address` (host:port)."""
    return f"ws://{address}/player?{build_seat_query(config, slot)}"


def build_seat_page_path(config: Config, slot: int) -> str:
    """Return the path and query of the page on which a person plays `slot`, relative to its match."""
    return f"/client/player?{build_seat_query(config, slot)}"


def build_spectator_url(config: Config, address: str) -> str:
    """Return the URL of the viewer page that shows the private state of every seat."""
    return f"http://{address}/client/global?token={quote(config.spectator_token, safe='')}"
