"""Formats standings and results as CSV."""

from collections.abc import Iterable, Iterator, Sequence

from cogmatch.protocol.api.arena import MAX_NAMED_TIES, Estimate, Standing, format_rank_ranges
from cogmatch.protocol.api.competition import Phase, TeamStanding
from cogmatch.protocol.text.spreadsheets import BYTE_ORDER_MARK, escape_cell, format_csv
from cogmatch.server.arena.queries import competition_reads, outcomes
from cogmatch.server.arena.store.store import Store
from cogmatch.server.stats.game_table import Outcome

LEADING_FIELDS = "rank", "bot", "rating", "effect", "fallback_rate", "played", "distinct", "tied_with"
"""These columns have fixed positions. Every other field of `Standing` follows them."""
STANDINGS_FIELDS = *LEADING_FIELDS, *(name for name in Standing.model_fields if name not in LEADING_FIELDS)
ESTIMATE_FIELDS = {
    name for name, field in Standing.model_fields.items() if field.annotation == Estimate | None
}
GRADES_TEAM_FIELDS = "team", "owner", "status", "rank", "bot", "tied_with"
GRADES_BOT_FIELDS = "rating", "effect", "welfare", "fallback_rate", "played"
RESULTS_COLUMNS = "match", "variant", "ending", "turns", "slot", "bot", "role", "score", "fallbacks"


def format_standings_csv(standings: Iterable[Standing]) -> str:
    rows = ([cell for name in STANDINGS_FIELDS for cell in _build_cells(row, name)] for row in standings)
    return BYTE_ORDER_MARK + format_csv([_build_header(STANDINGS_FIELDS)]) + format_csv(rows)


def format_grades_csv(rows: Iterable[TeamStanding], ladder_rows: Iterable[TeamStanding], phase: Phase) -> str:
    bot_header, ladder_ranks = _build_header(GRADES_BOT_FIELDS), {row.owner: row.rank for row in ladder_rows}
    table: list[Sequence[object]] = [[*GRADES_TEAM_FIELDS, *bot_header, "ladder_rank", "phase", "tied_ranks"]]
    for row in rows:
        cells = [cell for name in GRADES_TEAM_FIELDS for cell in _build_cells(row, name)]
        if row.standing:
            cells += [cell for name in GRADES_BOT_FIELDS for cell in _build_cells(row.standing, name)]
        else:
            cells += [None] * len(bot_header)
        table.append([*cells, ladder_ranks.get(row.owner), phase, format_rank_ranges(row.tied_ranks)])
    return BYTE_ORDER_MARK + format_csv(table)


def stream_results_csv(store: Store, pool: str) -> Iterator[str]:
    """Yield the CSV in chunks, with one row per seat of each match that counts."""
    policy = store.run_query_sync(competition_reads.load_pool_policy, pool)
    yield BYTE_ORDER_MARK + format_csv([RESULTS_COLUMNS])
    for batch in outcomes.iter_batches(store, pool):
        yield format_csv(
            row
            for match_id, outcome in batch.items()
            if not policy.excludes_match(match_id, outcome.bots)
            for row in _iter_seat_rows(match_id, outcome)
        )


def _build_header(field_names: Iterable[str]) -> list[str]:
    return [
        column
        for name in field_names
        for column in ([name, f"{name}_margin"] if name in ESTIMATE_FIELDS else [name])
    ]


def _build_cells(standing: Standing | TeamStanding, field_name: str) -> Sequence[object]:
    match value := getattr(standing, field_name):
        case Estimate():
            return [round(value.value, 3), value.margin and round(value.margin, 3)]
        case None if field_name in ESTIMATE_FIELDS:
            return [None, None]
        case None if field_name == "tied_with":  # An empty cell would mean no ties.
            return [f"more than {MAX_NAMED_TIES}"]
        case list() if field_name == "tied_ranks":
            return [format_rank_ranges(value)]
        case bool():
            return ["true" if value else "false"]
        case float():
            return [round(value, 4)]
        case str():
            return [escape_cell(value)]
        case list():
            return [escape_cell("; ".join(value))]
        case _:
            return [value]


def _iter_seat_rows(match_id: str, outcome: Outcome) -> Iterator[Sequence[object]]:
    match_cells = match_id, outcome.variant, outcome.ending, outcome.turns
    for slot, (bot, score) in enumerate(zip(outcome.bots, outcome.rated_scores)):
        role = outcome.roles[slot] if outcome.roles else ""
        yield *match_cells, slot, escape_cell(bot), role, score, outcome.fallbacks[slot]
