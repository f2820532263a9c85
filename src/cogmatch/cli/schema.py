"""cogmatch schema"""

from typing import Annotated

import typer

from cogmatch.cli.options import GameName
from cogmatch.protocol.text.names import find_choice, find_game


def print_schema(
    game: GameName,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="config, order, view, from-seat, to-seat, to-spectator, results or replay."
        ),
    ],
) -> None:
    """Print the JSON Schema of a game's config, messages, results or replay."""
    import json

    from cogmatch.protocol.schemas import build_schemas

    print(json.dumps(find_choice("schema", name, build_schemas(find_game(game))), indent=2))
