"""cogmatch simulate"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cogmatch.cli.terminal import print_error
from cogmatch.protocol.errors import InvalidInputError, prefix_errors


def simulate_scripts(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="JSON Lines, or - for standard input. A line has game, optional name, variant and config, "
            "and either orders (by turn, then slot) or bots (a baseline per slot).",
            show_default=False,
        ),
    ],
) -> None:
    """Play scripted games with no network, and print one JSON line of results for each.

    A bad line gets a line with its error; the rest are still played, and the exit status is 1.
    """
    import orjson

    from cogmatch.protocol.text.parsing import read_lines
    from cogmatch.server.simulate import MAX_LINE_LENGTH, simulate_script

    def read_scripts() -> Iterator[tuple[int, str]]:
        # Not /dev/stdin, which cannot be opened if it is a socket, as Node.js makes it.
        with prefix_errors(file), open(0, "rb") if str(file) == "-" else file.open("rb") as scripts:
            yield from read_lines(scripts, MAX_LINE_LENGTH)

    has_failed = False
    for line_number, line in read_scripts():
        try:
            results = simulate_script(line)
        except InvalidInputError as error:
            print_error(f"{file}: line {line_number}: {error}")
            results, has_failed = {"line": line_number, "error": str(error)}, True
        sys.stdout.buffer.write(orjson.dumps(results, option=orjson.OPT_APPEND_NEWLINE))
        sys.stdout.buffer.flush()  # A program may wait for this line before it sends the next.
    raise typer.Exit(has_failed)
