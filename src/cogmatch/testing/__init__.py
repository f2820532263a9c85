"""The conformance suite, for the author of a game. docs/games.md shows how to run it."""

from cogmatch.protocol.text.names import find_game
from cogmatch.testing.conformance import CHECKS

__all__ = ["CHECKS", "check_game"]


def check_game(name: str) -> None:
    """Run every check on the installed game `name`. An AssertionError names the first broken requirement."""
    game = find_game(name)
    for check in CHECKS:
        check(game)
