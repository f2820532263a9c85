"""cogmatch play"""

import os
import shlex
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.options import BOT_HELP, ConfigFile, GameName, Seed, Variant, load_config
from cogmatch.cli.terminal import create_console, open_link, print_results_table, print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError

if TYPE_CHECKING:
    from cogmatch.clients.sdk.bot_spec import BotSpec
    from cogmatch.protocol.match.config import Config
    from cogmatch.server.host.outputs import MatchOutputs
    from cogmatch.server.session.session import MatchSession

HUMAN = "human"
INTERRUPTED_STATUS = 130


def play_game(
    game: GameName,
    bots: Annotated[
        list[str] | None,
        typer.Argument(metavar="BOT", help=f"{BOT_HELP} Or {HUMAN}, to play in the browser."),
    ] = None,
    variant: Variant = None,
    seed: Seed = None,
    config_file: ConfigFile = None,
    replay: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where to save the replay; in replays/ if left out.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the results, as JSON.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Watch in the browser, until Ctrl-C.")] = False,
    port: Annotated[int, typer.Option(help="The port on loopback; 0 takes any that is free.")] = 0,
) -> None:
    """Play one match on this machine. Bots take the slots from 0, and baselines fill the rest."""
    import orjson
    import uvloop

    from cogmatch.server import files
    from cogmatch.server.host.outputs import MatchOutputs
    from cogmatch.server.transport.uvicorn_http import raise_descriptor_limit

    raise_descriptor_limit()  # Before the event loop, which needs files of its own.
    config, slot_bots = assign_seats(load_config(game, config_file, variant, seed=seed), bots or [])
    replay = replay or f"replays/{config.game.name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.json"
    files.check_outputs([replay], [config_file, *files.list_bot_files(bots or [])])
    outputs = MatchOutputs(replay)

    def print_results(session: MatchSession) -> None:
        assert session.match.results is not None
        if as_json:
            print(orjson.dumps(session.match.results).decode(), flush=True)
            return
        print_results_table(f"{config.game.title} ({config.setup['variant']})", session.match.results)
        if any(session.match.results["fallbacks"]):
            print(f"\nThe baseline {config.game.fallback} played the turns that `fallbacks` counts.")
        if not outputs.failures:
            print(sanitize_text(f"\nWatch it with: cogmatch replay {shlex.quote(replay)}"), flush=True)

    session = uvloop.run(_play_match(config, slot_bots, outputs, print_results, watch, port))
    outputs.raise_failures()
    if session.match.results and session.match.results["ending"] == "interrupted":
        raise typer.Exit(INTERRUPTED_STATUS)


def assign_seats(
    config: Config, names: list[str], human_name: str = HUMAN
) -> tuple[Config, list[BotSpec | None]]:
    """Return the config with the players' names, and a bot for every slot, with None for a human."""
    from cogmatch.clients.sdk.bot_spec import find_bot
    from cogmatch.protocol.match.config import Player

    if len(names) > config.seats:
        raise InvalidInputError(f"this match has {config.seats} seats, and {len(names)} bots were given")
    names = names + [config.game.fallback] * (config.seats - len(names))
    bots = [None if name.lower() == HUMAN else find_bot(name, config.game) for name in names]
    configured_players = config.hosting.players
    players = configured_players + [
        Player(name=sanitize_text(bot.name) if bot else human_name) for bot in bots[len(configured_players) :]
    ]
    return config.with_hosting(players=players), bots


async def _play_match(
    config: Config,
    bots: list[BotSpec | None],
    outputs: MatchOutputs,
    print_results: Callable[[MatchSession], None],
    watch: bool,
    port: int,
) -> MatchSession:
    import asyncio

    from cogmatch.server.host.hosting import wait_shutdown_grace
    from cogmatch.server.match.machine import Match
    from cogmatch.server.runner.launcher import Launcher
    from cogmatch.server.runner.match import open_match
    from cogmatch.server.session.urls import build_seat_page_path, build_spectator_url
    from cogmatch.server.transport.stop_signals import on_stop_signal

    stopped = asyncio.Event()
    human_slots = [slot for slot, bot in enumerate(bots) if bot is None]
    create_match = partial(Match, config, human_slots=human_slots, quorum=len(bots))
    launcher = Launcher(echo_faults=True)
    with on_stop_signal(stopped.set):
        async with open_match(create_match, bots, launcher, outputs.save_if_finished, port) as local:
            session, address = local.session, local.address
            interrupt_task = asyncio.create_task(stopped.wait())
            interrupt_task.add_done_callback(lambda _: session.interrupt_match())
            for slot in human_slots:
                link = f"http://{address}{build_seat_page_path(config, slot)}"
                open_link(f"Play as {config.game.aliases[slot]}", link)
            if watch:
                open_link("Watch", build_spectator_url(config, address))
            await _wait_with_progress(session)
            print_results(session)
            if watch:
                print_status("The viewer stays up until Ctrl-C.")
                await interrupt_task
            elif human_slots:
                await wait_shutdown_grace(config, stopped)
    return session


async def _wait_with_progress(session: MatchSession) -> None:
    """Wait until the match ends, with a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        await session.wait_closed()
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn()
    with Progress(*columns, console=create_console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Waiting for seats", total=session.match.state.turns)
        while session.close_status is None:
            await session.wait_changed()
            progress.update(bar, completed=session.published_turn_count, description="Playing")
