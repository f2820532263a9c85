"""cogmatch keys"""

from typing import Annotated

import typer

from cogmatch.cli.arena.client import ArenaClient
from cogmatch.cli.arena.options import (
    DEFAULT_ARENA_URL,
    DEFAULT_DATA_DIRECTORY,
    ArenaUrl,
    TokenDirectory,
)
from cogmatch.cli.terminal import print_status, sanitize_text

keys_app = typer.Typer(no_args_is_help=True, help="Issue, list and revoke the keys of a running arena.")


@keys_app.command("issue")
def issue_key(
    owner: Annotated[str, typer.Argument(help="A person or a team.")],
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Print a new key. Under open registration, a new owner needs no admin token."""
    issued = (
        ArenaClient(arena_url, data_directory).send_request("POST", "/keys", json={"owner": owner}).json()
    )
    print_status(f"Key {issued['id']}, for {issued['owner']}. It is shown only once:")
    print(sanitize_text(issued["key"]))


@keys_app.command("list")
def list_keys(
    arena_url: ArenaUrl = DEFAULT_ARENA_URL, data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY
) -> None:
    """Print each key's id and owner."""
    for key in reversed(ArenaClient(arena_url, data_directory).get_all_pages("/keys")):
        print(sanitize_text(f"{key['id']}\t{key['owner']}" + ("\trevoked" if key["revoked_at"] else "")))


@keys_app.command("revoke")
def revoke_key(
    key_id: Annotated[int, typer.Argument(metavar="ID")],
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Revoke a key, and disconnect its bots from the lobby."""
    revoked = ArenaClient(arena_url, data_directory).send_request("DELETE", f"/keys/{key_id}").json()
    print_status(f"Key {revoked['id']}, of {revoked['owner']}, is revoked.")
