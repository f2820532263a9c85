"""cogmatch submit, versions and output"""

import re
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from cogmatch.cli.arena.client import POLL_SECONDS, ArenaClient, ArenaUnavailableError, create_owner_client
from cogmatch.cli.arena.options import ArenaUrl, GameOption
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError, prefix_errors

OUTAGE_TIMEOUT_SECONDS = 120


def submit_bot(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A file, a directory or a zip.", show_default=False)
    ],
    game_name: GameOption,
    arena_url: ArenaUrl,
    name: Annotated[str | None, typer.Option(help="The bot's name. Default: that of PATH.")] = None,
    command: Annotated[
        str | None, typer.Option(help='Starts a program in another language, as in "./bot --fast".')
    ] = None,
) -> None:
    """Upload a bot with the key in COGMATCH_KEY, and wait for its validation match."""
    from cogmatch.server.sandbox.packing import check_archive_size, pack_path

    client = create_owner_client(arena_url)
    bundle = pack_path(path, command)
    with prefix_errors(path):
        check_archive_size(len(archive := bundle.build_archive()))
    params = {"game": game_name, "name": name or _derive_name(path)} | (
        {"command": command} if command else {}
    )
    submission = client.send_request("POST", "/submissions", params=params, content=archive).json()
    file_count = f"{len(bundle.files)} file{'s' if len(bundle.files) > 1 else ''}"
    print_status(f"Uploaded {file_count} as submission {submission['id']}. Waiting for its validation match.")
    submission = _wait_for_validation(client, submission["id"])
    if submission["output"]:
        print_status(f"The bot's output:\n{submission['output'].rstrip()}\n")
    print_status(f"Its validation match: {client.url}/matches/{submission['match']}")
    if submission["status"] == "rejected":
        print_status("A bot has only the uploaded files and no network, and can write only to /tmp.")
        if path.is_file() and len(bundle.files) == 1:
            print_status(f"If {path.name} imports or opens other files of yours, submit their directory.")
        first_line, _, rest = submission["cause"].partition("\n")
        # A traceback is already in the output.
        cause = f"{first_line} ... {rest.rpartition('\n')[2]}" if rest else first_line
        raise InvalidInputError(f"rejected, so your active version is unchanged: {cause}")
    print(sanitize_text(f"Accepted: {submission['bot']} is on the {submission['game']} ladder."))


def list_versions(
    game_name: GameOption,
    arena_url: ArenaUrl,
    activate: Annotated[
        str | None, typer.Option(metavar="NAME@VERSION", help="First make this version the active one.")
    ] = None,
) -> None:
    """List your bots' versions in a game, newest first, or select the active one."""
    client = create_owner_client(arena_url)
    if activate:
        client.send_request("PUT", "/versions/active", json={"game": game_name, "bot": activate})
    for version in client.get_all_pages("/versions", game=game_name):
        kind = "remote" if version["submission"] is None else "uploaded"
        print(sanitize_text(f"{version['bot']}\t{kind}" + ("\tactive" if version["active"] else "")))


def show_output(
    arena_url: ArenaUrl,
    match_id: Annotated[
        str | None, typer.Argument(metavar="[MATCH]", help="Its id or URL. Default: your bots' latest match.")
    ] = None,
) -> None:
    """Print what your uploaded bot wrote in a match."""
    from cogmatch.protocol.api.teams import extract_match_id

    params = {"match": extract_match_id(match_id)} if match_id else {"limit": 1}
    if not (
        seats := create_owner_client(arena_url).send_request("GET", "/outputs", params=params).json()["items"]
    ):
        raise InvalidInputError(f"no output of your uploaded bots is stored for {match_id or 'any match'}")
    for seat in seats:
        note = "" if seat["output"] else " no output"
        print_status(f"{seat['bot']}, in slot {seat['slot']} of match {seat['match']}:{note}")
        print(sanitize_text(seat["output"]), end="", flush=True)
        for fault in seat["faults"]:
            print_status(
                f"Fault in turn {fault['turn']} ({fault['kind']}): {fault['cause'].rpartition('\n')[2]}"
            )


def _derive_name(path: Path) -> str:
    from cogmatch.protocol.api.arena import MAX_NAME_LENGTH, fold_name

    name = fold_name(path.resolve().name if path.is_dir() else path.stem)
    return re.sub(r"[^\w.+-]+", "-", name).strip(".+-")[:MAX_NAME_LENGTH] or "bot"


def _wait_for_validation(client: ArenaClient, submission_id: int) -> Any:
    """The submission is durable, so this outlasts a restart of the arena."""
    reached_at = time.monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        try:
            submission = client.send_request("GET", f"/submissions/{submission_id}").json()
        except ArenaUnavailableError as error:
            if time.monotonic() > reached_at + OUTAGE_TIMEOUT_SECONDS:
                raise InvalidInputError(f"{error}; the submission is stored, and will be validated") from None
            continue
        if submission["status"] != "pending":
            return submission
        reached_at = time.monotonic()
