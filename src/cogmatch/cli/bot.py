"""cogmatch bot"""

import os
import re
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.options import BOT_HELP
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.names import find_game
from cogmatch.protocol.wire import MAX_MATCHES_PER_BOT, URL_VARIABLE, URL_VARIABLES

if TYPE_CHECKING:
    from cogmatch.clients.sdk.bot_spec import BotSpec

ARENA_PANEL = "In an arena"


def run_bot(
    text: Annotated[str, typer.Argument(metavar="BOT", help=BOT_HELP, show_default=False)],
    url: Annotated[
        str | None,
        typer.Option(envvar=list(URL_VARIABLES), help="The seat, with its slot and token."),
    ] = None,
    arena: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Wait in its lobby, and play until stopped.", rich_help_panel=ARENA_PANEL
        ),
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(envvar="COGMATCH_KEY", help="From the arena's host.", rich_help_panel=ARENA_PANEL),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Its file's name if left out.", rich_help_panel=ARENA_PANEL)
    ] = None,
    version: Annotated[
        str, typer.Option(help="Each version is rated separately.", rich_help_panel=ARENA_PANEL)
    ] = "1",
    games: Annotated[
        list[str] | None,
        typer.Option("--game", help="Detected by running it if left out.", rich_help_panel=ARENA_PANEL),
    ] = None,
    matches: Annotated[
        int,
        typer.Option(
            min=1, max=MAX_MATCHES_PER_BOT, help="The most to play at once.", rich_help_panel=ARENA_PANEL
        ),
    ] = 4,
) -> None:
    """Play one seat of a match, or enter an arena. Waits for a server that is starting, and reconnects."""
    from cogmatch.clients.sdk.bot_spec import CommandBot, find_bot
    from cogmatch.clients.sdk.process import play_in_process
    from cogmatch.protocol.proxies import build_no_proxy_variables

    spec = find_bot(text)
    if arena:
        if not key:
            raise InvalidInputError("an arena needs a key: ask its host for one, and set COGMATCH_KEY")
        game_names = [find_game(each).name for each in games or []]
        _enter_arena(spec, arena, key, name or _derive_name(spec), version, game_names, matches)
        return
    if not url:
        raise InvalidInputError(f"no seat to play: give --url or --arena, or set {URL_VARIABLE}")
    if spec.working_directory:
        os.chdir(spec.working_directory)
    if isinstance(spec, CommandBot):
        os.execvpe(
            spec.argv[0],
            list(spec.argv),
            os.environ | build_no_proxy_variables(os.environ) | {URL_VARIABLE: url},
        )
    else:
        play_in_process(spec.name, spec.source, url)


def _enter_arena(
    spec: BotSpec, arena: str, key: str, name: str, version: str, games: list[str], matches: int
) -> None:
    from functools import partial

    from cogmatch.clients.sdk.lobby import normalize_arena_url, wait_in_lobby
    from cogmatch.server.runner.arena_bot import play_in_arena
    from cogmatch.server.transport.stop_signals import run_until_stopped

    join_lobby = partial(
        wait_in_lobby, normalize_arena_url(arena), key, bot=name, version=version, matches=matches
    )
    run_until_stopped(play_in_arena(spec, games, join_lobby))


def _derive_name(spec: BotSpec) -> str:
    stem = re.sub(r"\.(py|m?js)\b", "", spec.name, flags=re.IGNORECASE)
    return re.sub(r"\W+", "-", stem).strip("-")[:40] or "bot"
