"""The starter bots that `cogmatch new` writes."""

from pathlib import Path

from cogmatch.engine.game import Game
from cogmatch.plugins import load_plugin
from cogmatch.protocol.errors import InvalidInputError

LANGUAGES = {
    ".py": (".py", []),
    ".js": (".js", ["seat.js"]),
    ".mjs": (".js", ["seat.js"]),
    ".rs": (".rs", ["seat.rs"]),
}
"""By output suffix: the suffix of the game's starter, and the client code that follows it."""


def render_starter(game: Game, suffix: str) -> str:
    """Return the source of the starter of `game` for a file with `suffix`."""
    if suffix.lower() not in LANGUAGES:
        raise InvalidInputError(
            "the file's name should end in .py for Python, in .js or .mjs for JavaScript, or in .rs for Rust"
        )
    starter_suffix, client_names = LANGUAGES[suffix.lower()]
    starters = {path.suffix: path for path in map(Path, load_plugin(game.name).starters)}
    if starter_suffix not in starters:
        raise InvalidInputError(f"{game.name} has no starter for a {suffix.lower()} file")
    paths = [starters[starter_suffix], *map(Path(__file__).with_name, client_names)]
    return "\n".join(path.read_text("utf-8-sig") for path in paths)
