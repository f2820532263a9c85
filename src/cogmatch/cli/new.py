"""cogmatch new"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from cogmatch.cli.options import GameName
from cogmatch.cli.terminal import sanitize_text
from cogmatch.clients.starters import render_starter
from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.protocol.text.names import find_game


def write_starter(
    game_name: GameName,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Ends in .py, .js, .mjs or .rs.", show_default=False)
    ],
) -> None:
    """Write a short, working bot in Python, JavaScript or Rust, as a starting point."""
    game = find_game(game_name)
    text = render_starter(game, file.suffix)
    with prefix_errors(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with file.open("x", encoding="utf-8") as created:
                created.write(text)
        except FileExistsError:
            raise InvalidInputError("exists already, and was not changed; choose another name") from None
    bot_path, steps = str(file), []
    if file.suffix.lower() == ".rs":
        bot_path = str(file.with_suffix(""))
        steps.append(f"  {shlex.join(['rustc', '-O', '--crate-name=bot', str(file), '-o', bot_path])}")
    steps += [f"  cogmatch {step} {game.name} {shlex.quote(bot_path)}" for step in ("play", "check", "eval")]
    print(sanitize_text("\n".join([f"Wrote {file}. Next:", *steps])))
