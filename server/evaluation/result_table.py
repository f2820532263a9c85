"""The output of `--results`: one flat row for each seat of each game, as CSV or JSON Lines."""

import dataclasses
import io
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.spreadsheets import BYTE_ORDER_MARK, escape_cell, format_csv
from cogmatch.server.evaluation.trials import Trial
from cogmatch.server.runner.match import MatchJob

CSV_SUFFIX, JSON_LINES_SUFFIXES = ".csv", (".jsonl", ".ndjson")
OMITTED_RESULTS = frozenset({"game", "seed", "names", "aliases", "scores", "roles", "reason"})
"""These are in a row under another name, or are the same in every game."""

type Row = dict[str, Any]


class ResultTable:
    def __init__(self, path: Path) -> None:
        """The suffix of `path` selects the format."""
        if path.suffix.lower() not in (CSV_SUFFIX, *JSON_LINES_SUFFIXES):
            raise InvalidInputError(f"--results: {path} should end in .csv or .jsonl")
        self.path = path
        self._is_csv = path.suffix.lower() == CSV_SUFFIX
        self.game_count = 0
        self._columns: list[str] = []
        self.content = io.BytesIO()

    def add_game(self, trial: Trial, evaluated_name: str) -> None:
        rows = list(_build_rows(trial, self.game_count, evaluated_name))
        self.game_count += 1
        if not self._is_csv:
            self.content.write(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))
            return
        if not self._columns:
            self._columns = list(rows[0])
            self.content.write((BYTE_ORDER_MARK + format_csv([self._columns])).encode())
        cells = ([_format_cell(value) for value in map(row.get, self._columns)] for row in rows)
        self.content.write(format_csv(cells).encode(errors="replace"))


def _build_rows(trial: Trial, match_index: int, evaluated_name: str) -> Iterator[Row]:
    results, seat_count = trial.record.results, len(trial.logs)
    rules = _get_rules(trial.job.game, trial.job.config_json)
    for slot, log in enumerate(trial.logs):
        row = {
            "game": trial.job.game,
            "match": match_index,
            "evaluated": evaluated_name,
            "population": trial.assignment.population,
            "copies": len(trial.focal_slots),
            "variant": trial.fixture.variant,
            "seed": trial.fixture.seed,
            "slot": slot,
            "bot": log.bot.name,
            "focal": slot in trial.focal_slots,
            "role": results["roles"][slot] if "roles" in results else None,
            "score": results["scores"][slot],
        }
        row |= {f"rule_{key}" if key in row else key: value for key, value in rules.items()}
        for key, value in results.items():
            if key not in OMITTED_RESULTS:
                is_by_slot = type(value) is list and len(value) == seat_count
                row[f"result_{key}" if key in row else key] = value[slot] if is_by_slot else value
        yield row


@lru_cache(maxsize=4096)
def _get_rules(game: str, config_json: bytes) -> dict[str, int]:
    """Unlike `Config.rule_values`, this has every rule, so that all rows have the same columns."""
    return dataclasses.asdict(MatchJob(game, config_json, 0, ()).config.rules)


def _format_cell(value: object) -> object:
    return escape_cell(value) if type(value) is str else value
