"""Arguments that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cogmatch.engine import GAMES
from cogmatch.plugins import BUNDLED_GAMES
from cogmatch.protocol.errors import prefix_errors
from cogmatch.protocol.text.names import find_game

if TYPE_CHECKING:
    from cogmatch.protocol.match.config import Config

BOT_HELP = "A baseline's name, a Python file, module:name, or a command in any language."
# Only the bundled games: listing all would scan the installed packages on every command.
VARIANT_HELP = " ".join(f"For {name}: {', '.join(GAMES[name].variants)}." for name in BUNDLED_GAMES)
GAME_HELP = f"{', '.join(BUNDLED_GAMES)} or a game that a plug-in adds."

GameName = Annotated[str, typer.Argument(metavar="GAME", help=GAME_HELP, show_default=False)]
Variant = Annotated[str | None, typer.Option(help=f"A named set of rules. {VARIANT_HELP}", metavar="NAME")]
Seed = Annotated[int | None, typer.Option(help="The game's random seed; random if omitted.")]
ConfigFile = Annotated[
    str | None, typer.Option("--config", metavar="FILE", help="A JSON object of rule and hosting keys.")
]


def load_config(game_name: str, location: str | None, variant: str | None, **overrides: Any) -> Config:
    from cogmatch.protocol.match.config import MAX_CONFIG_BYTES, read_config
    from cogmatch.protocol.text.parsing import decode_text, parse_json
    from cogmatch.server import files

    game = find_game(game_name)
    if not location:
        return read_config(game, None, variant, **overrides)
    # Validate the options first, so that their errors do not name the file.
    read_config(game, None, variant, seed=overrides.get("seed"))
    data = files.read_location(location, MAX_CONFIG_BYTES)
    with prefix_errors(files.format_location(location)):
        return read_config(game, parse_json(decode_text(data)), variant, **overrides)
