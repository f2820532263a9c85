"""Reads transcripts, and checks that each was written by a seat of a given replay."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cogmatch.protocol.errors import InvalidInputError, convert_validation_error, prefix_errors, quote_value
from cogmatch.protocol.match.records import extract_orders
from cogmatch.protocol.match.transcript import (
    TRANSCRIPT_FORMAT,
    TRANSCRIPT_VERSION,
    Transcript,
    TranscriptTurn,
)
from cogmatch.protocol.text.parsing import (
    MIB,
    check_value_count,
    decode_text,
    decompress_gzip,
    parse_json,
    read_bytes,
)
from cogmatch.server.match.replay import read_turns

MAX_TRANSCRIPT_BYTES = 64 * MIB


def read_transcript(data: bytes) -> Transcript:
    """Ignores an incomplete last line, which a killed process can leave."""
    data = decompress_gzip(data, MAX_TRANSCRIPT_BYTES)
    check_value_count(data, line_count=data.count(b"\n"))
    lines = decode_text(data).lstrip().split("\n")
    header = parse_json(lines[0])
    if not isinstance(header, dict) or header.get("format") != TRANSCRIPT_FORMAT:
        raise InvalidInputError("not a cogmatch transcript")
    if header.get("version") != TRANSCRIPT_VERSION:
        raise InvalidInputError(
            f"transcript version {quote_value(header.get('version'))}, but this cogmatch reads "
            f"{TRANSCRIPT_VERSION}; upgrade cogmatch"
        )
    transcript = _validate_line(Transcript, header | {"turns": []}, 1)
    for number, line in enumerate(lines[1:], start=2):
        try:
            if line.strip():
                with prefix_errors(f"line {number}"):
                    raw = parse_json(line)
                transcript.turns.append(_validate_line(TranscriptTurn, raw, number))
        except InvalidInputError:
            if number < len(lines):
                raise
    return transcript


def list_transcript_files(locations: Iterable[Path]) -> list[Path]:
    return [
        path for each in locations for path in (sorted(each.glob("*.jsonl")) if each.is_dir() else [each])
    ]


def load_transcripts(locations: Iterable[Path], replay: dict[str, Any]) -> list[Transcript]:
    """Return at most one transcript per slot. A file must match `replay`, and a directory is searched."""
    views = _simulate_views(replay)
    found: dict[int, tuple[Path, Transcript]] = {}
    for location in locations:
        mismatch: str | None = "it has no .jsonl file"
        has_match = False
        for path in list_transcript_files([location]):
            try:
                transcript = read_transcript(read_bytes(path, MAX_TRANSCRIPT_BYTES))
            except (InvalidInputError, OSError) as error:
                with prefix_errors(path):
                    if path == location:
                        raise
                mismatch = f"{path.name}: {error}"
                continue
            if mismatch := _find_mismatch(transcript, replay["setup"]["game"], views):
                continue
            has_match = True
            other_path, other = found.setdefault(transcript.slot, (path, transcript))
            if other != transcript:
                raise InvalidInputError(
                    f"{other_path} and {path} both match slot {transcript.slot}; name one of them"
                )
        if not has_match:
            raise InvalidInputError(f"{location}: no transcript of this replay's match ({mismatch})")
    return [transcript for _, (_, transcript) in sorted(found.items())]


def _validate_line[T: BaseModel](model: type[T], raw: object, number: int) -> T:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        raise InvalidInputError(f"line {number}: {convert_validation_error(error)}") from None


def _simulate_views(replay: dict[str, Any]) -> dict[tuple[int, int], Any]:
    """Return each seat's view by (slot, turn), with one more turn in case the match was interrupted in it."""
    config, turns = read_turns(replay)
    state = config.create_state()
    views: dict[tuple[int, int], Any] = {}
    for number, orders in enumerate([*turns, None], start=1):
        if state.ending():
            break
        views |= {(slot, number): state.view(slot) for slot in range(state.seats)}
        if orders:
            state.play_turn(extract_orders(orders))
    return views


def _find_mismatch(transcript: Transcript, game: str, views: dict[tuple[int, int], Any]) -> str | None:
    """A seat does not know its match's seed or id, so the views identify the match."""
    if transcript.game != game:
        return f"its game is {quote_value(transcript.game)}"
    for turn in transcript.turns:
        expected = views.get((transcript.slot, turn.turn), {})
        # A replay has no notes, and a subclass of the bot may add or remove keys.
        shared_keys = turn.view.keys() & expected.keys() - {"notes"}
        if not shared_keys or any(turn.view[key] != expected[key] for key in shared_keys):
            return f"the view of slot {transcript.slot} in turn {turn.turn} differs"
    return None if transcript.turns else "it has no turns"
