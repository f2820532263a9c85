"""cogmatch replay"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from cogmatch.cli.terminal import format_outcome, open_link, print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError, prefix_errors


def open_replay(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A replay: a path or a URL.", show_default=False)
    ],
    verify: Annotated[
        bool, typer.Option("--verify", help="Re-simulate the orders, and fail on any difference.")
    ] = False,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write it as a self-contained web page.")
    ] = None,
    port: Annotated[int, typer.Option(help="The viewer's port on loopback; 0 selects a free one.")] = 0,
    bot: Annotated[
        str | None, typer.Option("--bot", metavar="BOT", help="Debug this bot on one seat's recorded views.")
    ] = None,
    slot: Annotated[
        int | None, typer.Option(help="With --bot: the seat. Default: the one that the bot played.")
    ] = None,
    turn: Annotated[int | None, typer.Option(help="With --bot: stop here, and print the view.")] = None,
    transcript: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Show a language model's transcript: a file or a directory. May be repeated."
        ),
    ] = None,
) -> None:
    """Watch a replay in the browser, verify it, export it as a page, or debug a bot on it."""
    import orjson

    from cogmatch.server import files
    from cogmatch.server.match import replay as replays
    from cogmatch.server.match.transcripts import list_transcript_files

    if not bot and (slot, turn) != (None, None):
        raise InvalidInputError("--slot and --turn require --bot")
    replay_data = load_replay(file)
    inputs = [*files.list_bot_files([bot] if bot else []), *list_transcript_files(transcript or [])]
    files.check_outputs([html], [file, *inputs])
    private_page = _render_transcript_page(replay_data, transcript) if transcript else None
    if verify:
        with prefix_errors(files.format_location(file)):
            replays.verify_replay(replay_data)
        results = replay_data["results"]
        print(sanitize_text(f"Verified: {format_outcome(results)}, scores {results['scores']}"))
    if html:
        from cogmatch.clients import viewer

        page = private_page or viewer.render_page(orjson.dumps(replay_data))
        files.write_location(html, page.encode(), is_private=bool(private_page))
        print_status(f"Wrote {html}" + (", which contains the private transcripts" if private_page else ""))
    if bot:
        from cogmatch.cli.replay_debugger import debug_replay

        debug_replay(replay_data, bot, slot, turn)
    elif not verify and not html:
        serve_replay(replay_data, "127.0.0.1", port, open_link, private_page)


def _render_transcript_page(replay_data: dict[str, Any], locations: list[Path]) -> str:
    import orjson

    from cogmatch.clients import viewer
    from cogmatch.server.match.transcripts import load_transcripts

    serialized = ",".join(each.model_dump_json() for each in load_transcripts(locations, replay_data))
    return viewer.render_page(orjson.dumps(replay_data), f"[{serialized}]")


def load_replay(location: str) -> dict[str, Any]:
    from cogmatch.server import files
    from cogmatch.server.match.replay import MAX_REPLAY_BYTES, read_replay

    data = files.read_location(location, MAX_REPLAY_BYTES)
    with prefix_errors(files.format_location(location)):
        return read_replay(data)


def serve_replay(
    replay_data: dict[str, Any],
    interface: str,
    port: int,
    show_link: Callable[[str, str], None],
    page: str | None = None,
) -> None:
    import orjson
    import uvloop

    from cogmatch.server.host.hosting import serve_until_stopped
    from cogmatch.server.host.replay_app import create_replay_app
    from cogmatch.server.transport.uvicorn_server import create_listener, get_address

    with create_listener(interface, port) as listener:
        show_link("Watch, until Ctrl-C", f"http://{get_address(listener)}/client/replay")
        uvloop.run(serve_until_stopped(create_replay_app(orjson.dumps(replay_data), page), listener))
