"""cogmatch mcp"""

import contextlib
import importlib.util
import os
import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.options import BOT_HELP, GAME_HELP, ConfigFile, Seed, Variant, load_config
from cogmatch.cli.play import HUMAN, INTERRUPTED_STATUS, assign_seats
from cogmatch.cli.terminal import print_error
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.names import find_game

if TYPE_CHECKING:
    from cogmatch.clients.sdk.bot_spec import BotSpec
    from cogmatch.protocol.match.config import Config

AGENT_NAME = "mcp"


def serve_mcp(
    game: Annotated[str | None, typer.Argument(metavar="GAME", help=GAME_HELP, show_default=False)] = None,
    bots: Annotated[
        list[str] | None, typer.Argument(metavar="BOT", help=f"The other seats, in order. {BOT_HELP}")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A seat's WebSocket URL, to join a hosted match.")] = None,
    slot: Annotated[int | None, typer.Option(min=0, help="The agent's slot. Default: 0.")] = None,
    variant: Variant = None,
    seed: Seed = None,
    config_file: ConfigFile = None,
    replay: Annotated[str | None, typer.Option(metavar="FILE", help="Where to save the replay.")] = None,
) -> None:
    """Run an MCP server on stdio, through which an agent plays one seat."""
    import uvloop

    from cogmatch.clients.bots.llm.prompts import OBJECTIVE_VARIABLE, read_text_variable
    from cogmatch.server import files

    if not importlib.util.find_spec("mcp"):
        raise InvalidInputError('the mcp package is missing: run `pip install ".[mcp]"` in the project')
    objective = read_text_variable(os.environ, OBJECTIVE_VARIABLE)
    if url:
        if any(value is not None for value in (bots or None, slot, variant, seed, config_file, replay)):
            raise InvalidInputError("the host sets up the match at --url, so it takes no BOT or other option")
        uvloop.run(
            _serve_seat(contextlib.nullcontext(url), objective, find_game(game).name if game else None)
        )
    elif game:
        config = load_config(game, config_file, variant, seed=seed)
        config, slot_bots = _assign_seats(config, bots or [], slot or 0)
        files.check_outputs([replay], [config_file, *files.list_bot_files(bots or [])])
        uvloop.run(_serve_seat(_open_local_seat(config, slot_bots, replay), objective))
    else:
        raise InvalidInputError("give a GAME to play on this machine, or the --url of a seat")


def _assign_seats(config: Config, names: list[str], slot: int) -> tuple[Config, list[BotSpec | None]]:
    if slot >= config.seats:
        raise InvalidInputError(f"--slot should be from 0 to {config.seats - 1}, not {slot}")
    if len(names) >= config.seats:
        raise InvalidInputError(
            f"this match has {config.seats - 1} other seats, and {len(names)} bots were given"
        )
    if HUMAN in map(str.lower, names):
        raise InvalidInputError(f"{HUMAN} cannot be a BOT here: use `cogmatch host`, and join it with --url")
    names = names + [config.game.fallback] * (slot - len(names))
    return assign_seats(config, [*names[:slot], HUMAN, *names[slot:]], AGENT_NAME)


@contextlib.asynccontextmanager
async def _open_local_seat(
    config: Config, bots: list[BotSpec | None], replay: str | None
) -> AsyncIterator[str]:
    """Yield the URL of the agent's seat. It is treated as a person's, so that turns have no timeout."""
    from cogmatch.server.host.outputs import MatchOutputs
    from cogmatch.server.match.machine import Match
    from cogmatch.server.runner.launcher import Launcher
    from cogmatch.server.runner.match import open_match
    from cogmatch.server.session.urls import build_seat_url

    slot, outputs = bots.index(None), MatchOutputs(replay) if replay else None
    create_match = partial(
        Match, config.with_hosting(min_turn_seconds=0), human_slots=[slot], quorum=len(bots)
    )
    on_turn = outputs.save_if_finished if outputs else None
    async with open_match(create_match, bots, Launcher(echo_faults=True), on_turn, port=0) as local:
        yield build_seat_url(local.session.match.config, local.address, slot)
    if outputs:
        outputs.raise_failures()


async def _serve_seat(
    seat_url: contextlib.AbstractAsyncContextManager[str], objective: str, game: str | None = None
) -> None:
    """Serve until the client closes stdin or sends a signal."""
    import asyncio

    from cogmatch.clients.mcp.seat import AgentSeat
    from cogmatch.clients.mcp.tools import create_server
    from cogmatch.server.transport.stop_signals import on_stop_signal

    seat, stopped = AgentSeat(game), asyncio.Event()
    server_task = asyncio.create_task(create_server(seat, objective).run_stdio_async())
    server_task.add_done_callback(lambda _: stopped.set())
    try:
        with on_stop_signal(stopped.set):
            async with seat_url as url, asyncio.TaskGroup() as tasks:
                seat_task = tasks.create_task(seat.play_match(url))
                await stopped.wait()
                seat_task.cancel()
    finally:
        if not server_task.done():  # Its thread is blocked on stdin, which would prevent a normal exit.
            if isinstance(error := sys.exception(), Exception):
                print_error(error)
            os._exit(1 if error else INTERRUPTED_STATUS)
    await server_task
