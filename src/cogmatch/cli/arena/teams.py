"""cogmatch challenge and report"""

import json
import time
from typing import Annotated, Any

import typer

from cogmatch.cli.arena.client import POLL_SECONDS, create_owner_client
from cogmatch.cli.arena.options import ArenaUrl, GameOption
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError


def start_challenge(
    game_name: GameOption,
    arena_url: ArenaUrl,
    opponents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OPPONENT]...", help="A baseline, OWNER, OWNER/NAME or OWNER/NAME@VERSION."),
    ] = None,
    bot: Annotated[str | None, typer.Option(help="Your version to play. Default: the active one.")] = None,
    variant: Annotated[str | None, typer.Option(help="Default: as on the ladder.")] = None,
) -> None:
    """Play an unrated match of your bot against named bots, or your own older versions."""
    client = create_owner_client(arena_url)
    body = {"game": game_name, "variant": variant, "bot": bot, "opponents": opponents or []}
    challenge = client.send_request("POST", "/challenges", json=body).json()
    match = challenge["match"]
    print_status(f"Playing {client.url}/matches/{match['id']}")
    while match["status"] not in ("finished", "void"):
        time.sleep(POLL_SECONDS)
        match = client.send_request("GET", f"/matches/{match['id']}").json()
    if match["status"] == "void":
        raise InvalidInputError(f"match {match['id']} was aborted, so it has no result")
    results = match["results"]
    for name, score, missed_count in zip(challenge["bots"], results["scores"], results["fallbacks"]):
        print(sanitize_text(f"{score}\t{name}" + (f"\tmissed turns: {missed_count}" if missed_count else "")))
    print_status(f"For each turn's order, points and output, run: cogmatch report {match['id']}")


def show_report(
    match: Annotated[str, typer.Argument(metavar="MATCH", help="A match's id or URL.", show_default=False)],
    arena_url: ArenaUrl,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's response.")] = False,
) -> None:
    """Show why your bot scored what it did in a match: each turn's order, points, faults and output."""
    from cogmatch.protocol.api.teams import extract_match_id

    client = create_owner_client(arena_url)
    reports = client.send_request("GET", f"/reports/{extract_match_id(match)}").json()
    if as_json:
        print(json.dumps(reports))
    else:
        print(sanitize_text("\n\n".join(_format_report(report, client.url) for report in reports)))


def _format_report(report: Any, base_url: str) -> str:
    role = f" as {report['role']}" if report["role"] else ""
    baseline_scores = ", ".join(f"{name} {score}" for name, score in report["baseline_scores"].items())
    lines = [
        f"{report['bot']}, in slot {report['slot']}{role}, scored {_format_comparison(report['score'])}",
        f"Baselines in this seat would have scored: {baseline_scores}",
        *(f"{name}: {_format_comparison(count)}" for name, count in report["counts"].items()),
    ]
    replay_url = f"{base_url}/matches/{report['match']}#seat={report['slot']}"
    for fault in report["faults"]:
        lines.append(f"Fault in turn {fault['turn']} ({fault['kind']}): {fault['cause'].rpartition('\n')[2]}")
        lines.append(f"    {replay_url}&turn={max(1, min(fault['turn'], len(report['turns'])))}")
    for turn in report["turns"]:
        missed = f" missed ({turn['cause']}), played" if turn["cause"] else ""
        change = _format_comparison(turn["score_change"], "+")
        order = json.dumps(turn["order"], ensure_ascii=False)
        lines += [f"Turn {turn['turn']}: {change}{missed} {order}", *_indent_output(turn["output"])]
    if report["final_output"]:
        lines += ["After the last turn:", *_indent_output(report["final_output"])]
    return "\n".join([*lines, f"Replay: {replay_url}"])


def _indent_output(text: str) -> list[str]:
    return [f"    | {line}" for line in text.splitlines()]


def _format_comparison(comparison: Any, sign: str = "") -> str:
    own, others = comparison["own"], comparison["others"]
    return f"{own:{sign}g}" + ("" if others is None else f" (others {others:{sign}.1f})")
