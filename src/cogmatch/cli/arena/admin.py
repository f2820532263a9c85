"""cogmatch admin"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from cogmatch.cli.arena.client import ArenaClient
from cogmatch.cli.arena.options import DEFAULT_ARENA_URL, DEFAULT_DATA_DIRECTORY, ArenaUrl, TokenDirectory
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError, prefix_errors

admin_app = typer.Typer(
    no_args_is_help=True, help="Manage a competition. Each change is logged with its reason."
)

CompetitionId = Annotated[
    str | None, typer.Option("--competition", metavar="ID", help="Required if the arena has several.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Recorded in the log.", show_default=False)]
TeamName = Annotated[str, typer.Argument(metavar="TEAM", help="Its name or its owner.", show_default=False)]


class CompetitionClient:
    def __init__(self, arena_url: str, data_directory: Path, competition_id: str | None) -> None:
        self.arena = ArenaClient(arena_url, data_directory)
        if not competition_id:
            if not (ids := [info["id"] for info in self.arena.get_all_pages("/competitions")]):
                raise InvalidInputError(
                    "this arena has no competition; `cogmatch competition FILE` creates one"
                )
            if len(ids) > 1:
                raise InvalidInputError(f"choose a competition with --competition: {', '.join(ids)}")
            competition_id = ids[0]
        self.path = f"/competitions/{quote(competition_id, safe='')}"

    def post_action(self, kind: str, **body: str) -> Any:
        return self.arena.send_request("POST", f"{self.path}/{kind}", json=body).json()


@admin_app.command("extend")
def extend_deadline(
    closes_at: Annotated[
        str, typer.Argument(metavar="TIME", help='With its zone: "2030-06-01 17:00 Europe/Berlin".')
    ],
    reason: Reason,
    competition_id: CompetitionId = None,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Move the deadline later. If it has passed, the competition reopens and its final is discarded."""
    client = CompetitionClient(arena_url, data_directory, competition_id)
    _print_action(client.post_action("extend", closes_at=closes_at, reason=reason))


def _add_team_command(kind: str, description: str) -> None:
    @admin_app.command(kind, help=description)
    def post_team_action(
        team: TeamName,
        reason: Reason,
        competition_id: CompetitionId = None,
        arena_url: ArenaUrl = DEFAULT_ARENA_URL,
        data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
    ) -> None:
        client = CompetitionClient(arena_url, data_directory, competition_id)
        if "key" in (result := client.post_action(kind, team=team, reason=reason)):
            print_status(
                f"The earlier keys of {result['owner']} are revoked. The new one is shown only once:"
            )
            print(sanitize_text(result["key"]))
        else:
            _print_action(result)


_add_team_command("disqualify", "Remove a team from the standings. An unfinished final restarts without it.")
_add_team_command("reinstate", "Reverse a disqualification.")
_add_team_command("rotate-key", "Revoke a team's keys, and print a new one.")


@admin_app.command("void")
def void_match(
    match_id: Annotated[str, typer.Argument(metavar="MATCH", help="Its id or URL.")],
    reason: Reason,
    competition_id: CompetitionId = None,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Remove a finished match of the ladder or the final from the standings."""
    client = CompetitionClient(arena_url, data_directory, competition_id)
    _print_action(client.post_action("void", match=match_id, reason=reason))


@admin_app.command("log")
def print_log(
    competition_id: CompetitionId = None,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Print every action with its reason, oldest first."""
    client = CompetitionClient(arena_url, data_directory, competition_id)
    # Without the admin token this request fails, whereas the log would only omit its private entries.
    client.arena.send_request("GET", "/keys", params={"limit": 1})
    for action in reversed(client.arena.get_all_pages(f"{client.path}/actions")):
        _print_action(action)


@admin_app.command("grades")
def save_grades(
    output_path: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV file to write.")],
    competition_id: CompetitionId = None,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Save one row per team: its status, rank and rating."""
    from cogmatch.server import files

    files.check_outputs([output_path], files.list_data_files(data_directory, None))
    with prefix_errors(output_path):
        if output_path.is_file() and (content := output_path.read_bytes()) and b"ladder_rank" not in content:
            raise InvalidInputError("exists, and is not a file of grades; name another file")
    client = CompetitionClient(arena_url, data_directory, competition_id)
    phase = client.arena.send_request("GET", client.path).json()["phase"]
    files.write_location(output_path, client.arena.send_request("GET", f"{client.path}/grades.csv").content)
    note = "" if phase == "finished" else f" These grades are not final: the phase is {phase}."
    print_status(f"Wrote {output_path}.{note}")


def _print_action(action: dict[str, Any]) -> None:
    from cogmatch.protocol.text.times import format_time

    time = format_time(datetime.fromtimestamp(action["created_at"], UTC))
    print(sanitize_text("\t".join(filter(None, [time, action["kind"], action["subject"], action["reason"]]))))
