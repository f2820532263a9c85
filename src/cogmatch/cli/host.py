"""cogmatch host"""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.options import GameName, Seed, Variant, load_config
from cogmatch.cli.replay import load_replay, serve_replay
from cogmatch.cli.terminal import print_status
from cogmatch.protocol.errors import InvalidInputError

if TYPE_CHECKING:
    from cogmatch.protocol.match.config import Config

log = logging.getLogger(__name__)


def host_game(
    game: GameName,
    config_file: Annotated[
        str | None,
        typer.Option("--config", envvar="COGAME_CONFIG_URI", metavar="FILE", help="JSON: a path or a URI."),
    ] = None,
    variant: Variant = None,
    seed: Seed = None,
    interface: Annotated[
        str,
        typer.Option(
            "--host", envvar="COGAME_HOST", help="The address to listen on; 0.0.0.0 accepts remote clients."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="COGAME_PORT", help="0 selects a free port.")] = 8080,
    results: Annotated[
        str, typer.Option(envvar="COGAME_RESULTS_URI", metavar="FILE", help="A path or a URI.")
    ] = "results.json",
    replay: Annotated[
        str, typer.Option(envvar="COGAME_SAVE_REPLAY_URI", metavar="FILE", help="A path or a URI.")
    ] = "replay.json",
    results_method: Annotated[str, typer.Option(envvar="COGAME_RESULTS_METHOD", hidden=True)] = "PUT",
    replay_method: Annotated[str, typer.Option(envvar="COGAME_SAVE_REPLAY_METHOD", hidden=True)] = "PUT",
    log_url: Annotated[str | None, typer.Option(envvar="COGAME_LOG_URI", hidden=True)] = None,
    load: Annotated[
        str | None,
        typer.Option(envvar="COGAME_LOAD_REPLAY_URI", metavar="FILE", help="Only serve this replay."),
    ] = None,
) -> None:
    """Serve one match at /player?slot=N&token=T, write its results and replay, and exit."""
    import orjson
    import uvloop

    from cogmatch.server import files
    from cogmatch.server.host.hosting import host_match
    from cogmatch.server.host.outputs import MatchOutputs
    from cogmatch.server.host.remote_log import forward_log
    from cogmatch.server.transport.uvicorn_server import create_listener, get_address

    if load:
        serve_replay(
            load_replay(load), interface, port, show_link=lambda label, link: print_status(f"{label}: {link}")
        )
        return
    tokens = os.environ.get("COGMATCH_TOKENS", "").split() or None  # Not an option, because `ps` shows those.
    config = load_config(
        game, config_file, variant, seed=seed, tokens=tokens, episode_timeout_seconds=_read_platform_timeout()
    )
    seat_hosts = os.environ.get("COGMATCH_SEAT_HOSTS", "").split()
    if 0 < len(seat_hosts) < config.seats:
        raise InvalidInputError(
            f"COGMATCH_SEAT_HOSTS needs a host name for each of the {config.seats} seats, "
            f"separated by spaces, but has {len(seat_hosts)}"
        )
    if not {results_method.upper(), replay_method.upper()} <= {"PUT", "POST"}:
        raise InvalidInputError("COGAME_RESULTS_METHOD and COGAME_SAVE_REPLAY_METHOD must be PUT or POST")
    outputs = MatchOutputs(replay, results, replay_method.upper(), results_method.upper())
    files.check_outputs([replay, results], [config_file])
    with (
        create_listener(interface, port) as listener,
        forward_log(log_url) if log_url else contextlib.nullcontext(),
    ):
        address = get_address(listener)
        log.info("Hosting %s for %d seats at http://%s", config.game.title, config.seats, address)
        with _publish_token_urls(config, address):
            match_results = uvloop.run(host_match(config, listener, outputs, seat_hosts))
    print(orjson.dumps(match_results).decode())
    outputs.raise_failures()


def _read_platform_timeout() -> float | None:
    """Return COWORLD_TIMEOUT_SECONDS if it is positive. The reference servers ignore other values too."""
    from cogmatch.protocol.match.config import MAX_TIMEOUT_SECONDS, MIN_TIMEOUT_SECONDS

    with contextlib.suppress(ValueError):
        if (seconds := float(os.environ.get("COWORLD_TIMEOUT_SECONDS", ""))) > 0:
            return min(max(seconds, MIN_TIMEOUT_SECONDS), MAX_TIMEOUT_SECONDS)
    return None


@contextlib.contextmanager
def _publish_token_urls(config: Config, address: str) -> Iterator[None]:
    """Write the URLs that contain generated tokens to a terminal or a private file, never to a log."""
    from cogmatch.server import files
    from cogmatch.server.session.urls import build_seat_page_path, build_seat_url, build_spectator_url

    generated_slots = range(len(config.hosting.tokens), config.seats)
    links = [f"Slot {slot}: {build_seat_url(config, address, slot)}" for slot in generated_slots]
    links += [
        f"Slot {slot} in a browser: http://{address}{build_seat_page_path(config, slot)}"
        for slot in generated_slots
    ]
    if config.hosting.tokens:
        print_status(f"To play a seat in a browser, open http://{address}/client/player?slot=N&token=TOKEN")
    if not config.hosting.spectator_token:
        links.append(f"Watch: {build_spectator_url(config, address)}")
    with contextlib.ExitStack() as cleanup:
        if links and sys.stderr.isatty():
            print_status("\n".join(links))
        elif links:
            try:
                path = files.write_private("cogmatch-links-", "\n".join([*links, ""]).encode())
            except OSError:
                # A read-only container has no temporary directory, and the spectator URL is optional.
                if generated_slots:
                    raise
            else:
                cleanup.callback(path.unlink, missing_ok=True)
                print_status(f"The links with generated tokens are in {path}")
        yield
