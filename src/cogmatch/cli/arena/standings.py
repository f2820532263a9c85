"""Shows a tournament's progress and standings in the terminal."""

import time
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Group
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from cogmatch.cli.arena.tournament_readers import TournamentReader
from cogmatch.cli.terminal import create_console, print_status, sanitize_text
from cogmatch.protocol.api.arena import Standing, TournamentInfo, format_rank_ranges
from cogmatch.server.reporting.formats import format_estimate, format_percent

SHORTEST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.1, 0.5
POLL_FRACTION = 0.05
"""Of the time so far. Each poll takes CPU time from the matches."""
STANDINGS_INTERVAL_SECONDS = 1.0
LIVE_ROW_COUNT = 15


def show_progress(reader: TournamentReader, is_stopped: Callable[[], bool]) -> TournamentInfo:
    """Poll until the tournament ends or `is_stopped()` is true, and return its last known state."""
    console, info = create_console(stderr=True), reader.get_info()
    print_status(f"{info.name}: {info.played} of {info.matches} matches played. Watch at {reader.page_url}")
    progress = Progress(*Progress.get_default_columns()[1:], MofNCompleteColumn())
    task = progress.add_task("", total=info.matches)
    table, table_updated_at, last_notice = build_standings_table([]), 0.0, ""
    started_at = time.monotonic()
    with Live(console=console, transient=True, auto_refresh=False) as live:
        while info.is_unfinished and not is_stopped():
            poll_seconds = POLL_FRACTION * (time.monotonic() - started_at)
            time.sleep(min(max(poll_seconds, SHORTEST_POLL_SECONDS), LONGEST_POLL_SECONDS))
            try:
                info = reader.get_info()
                notice = _format_notice(info)
                if console.is_terminal and time.monotonic() > table_updated_at + STANDINGS_INTERVAL_SECONDS:
                    table = build_standings_table(reader.get_standings(), LIVE_ROW_COUNT)
                    table_updated_at = time.monotonic()
            except reader.transient_error as error:
                notice = f"Waiting: {error}"
            if notice and notice != last_notice:
                print_status(notice)
            last_notice = notice
            if console.is_terminal:
                progress.update(task, completed=info.played)
                live.update(Group(progress.get_renderable(), table), refresh=True)
    return info


def build_standings_table(standings: Sequence[Standing], max_rows: int | None = None) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for column in "#", "bot", "rating", "effect", "fallbacks", "played", "tied with":
        is_text = column in ("bot", "tied with")
        table.add_column(column, justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text)
    for row in standings[:max_rows]:
        cells = (
            row.rank,
            f"{row.bot} ({', '.join(row.labels)})" if row.labels else row.bot,
            format_estimate(row.rating) if row.rating else "unrated",
            format_estimate(row.effect, signed=True),
            format_percent(row.fallback_rate),
            row.played,
            format_rank_ranges(row.tied_ranks),
        )
        table.add_row(*map(sanitize_text, cells))
    return table


def print_latest_faults(reader: TournamentReader, standings: Sequence[Standing]) -> None:
    for row in standings:
        if row.fallback_rate:
            for fault in reader.list_faults(row.bot)[:1]:
                turn = f"turn {fault.turn}" if fault.turn else "at the start"
                print_status(f"{row.bot}, in match {fault.match}, {turn}: {fault.cause or fault.kind}")


def _format_notice(info: TournamentInfo) -> str:
    if info.status == "paused":
        return "Paused."
    lines = [f"Offline: {', '.join(info.offline)}"] if info.offline else []
    for name, suspension in info.suspended.items():
        until = time.strftime("%H:%M:%S %Z", time.localtime(suspension.until))
        lines.append(f"{name} is suspended until {until}: {suspension.reason}.")
    if info.forfeit_at:
        start = time.strftime("%H:%M:%S %Z", time.localtime(info.forfeit_at))
        lines.append(f"Only their matches remain. From {start}, these are played without them.")
    return "\n".join(lines)
