"""Builds, reads and verifies replays. Building and verifying both re-simulate the match's orders."""

from typing import Any

import orjson
from pydantic import ValidationError

from cogmatch.engine.game import Event, Frame, State
from cogmatch.engine.packing import pack_frames
from cogmatch.protocol.errors import InvalidInputError, convert_validation_error, prefix_errors, quote_value
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.protocol.match.records import REPLAY_VERSION, PlayedOrder, Replay, extract_orders, strip_notes
from cogmatch.protocol.match.results import build_results
from cogmatch.protocol.text.names import find_game
from cogmatch.protocol.text.parsing import MIB, decode_text, decompress_gzip, parse_json
from cogmatch.server.match.results import SEAT_COUNTERS

MAX_REPLAY_BYTES = 16 * MIB


def make_replay(config: Config, turns: list[list[PlayedOrder]], results: dict[str, Any]) -> dict[str, Any]:
    """Return a dict with the schema of `records.Replay`."""
    return _build_replay(config, config.create_state(), turns, results)


def _build_replay(
    config: Config, state: State, turns: list[list[PlayedOrder]], results: Any
) -> dict[str, Any]:
    frames: list[Frame] = []
    recorded: list[dict[str, Any]] = []
    for orders in turns:
        if ending := state.ending():
            raise InvalidInputError(
                f"turns: the game ends in {ending} after turn {len(recorded)}, but more follow"
            )
        events: list[Event] = []
        state.play_turn(extract_orders(orders), frames, events)
        recorded.append({"orders": strip_notes(orders), "events": events})
    return {
        "format": "cogmatch.replay",
        "version": REPLAY_VERSION,
        "setup": config.setup,
        "config": config.dump_public(),
        "opening": config.opening,
        "turns": recorded,
        "frames": pack_frames(frames),
        "closing_events": state.closing_events(results["reason"], results["ending"]),
        "results": results,
    }


def read_replay(data: bytes) -> dict[str, Any]:
    """Parse a replay and validate its schema. `verify_replay` checks its contents."""
    raw = parse_json(decode_text(decompress_gzip(data, MAX_REPLAY_BYTES)))
    if not isinstance(raw, dict) or raw.get("format") != "cogmatch.replay":
        raise InvalidInputError("not a cogmatch replay")
    if raw.get("version") != REPLAY_VERSION:
        found = quote_value(raw.get("version"))
        raise InvalidInputError(
            f"replay version {found}, but this cogmatch reads {REPLAY_VERSION}; upgrade cogmatch"
        )
    try:
        orjson.dumps(raw)  # orjson serializes it for the viewer, and rejects integers above 64 bits.
        return Replay.model_validate(raw).model_dump(exclude_unset=True)
    except orjson.JSONEncodeError:
        raise InvalidInputError("holds a number of more than 64 bits, which no match writes") from None
    except ValidationError as error:
        raise convert_validation_error(error) from None


def read_turns(replay: dict[str, Any]) -> tuple[Config, list[list[PlayedOrder]]]:
    """Return the validated config and orders of `replay`."""
    game = find_game(replay["setup"]["game"])
    with prefix_errors("config"):
        config = read_config(game, replay["config"], players=replay["results"]["names"])
    turns = []
    for number, turn in enumerate(replay["turns"], start=1):
        with prefix_errors(f"turn {number}"):
            orders = MODELS[game.name].read_turn(extract_orders(turn["orders"]), config.seats)
        turns.append([entry | {"order": order} for entry, order in zip(turn["orders"], orders)])
    return config, turns


def verify_replay(replay: dict[str, Any]) -> None:
    """Re-simulate the orders, and raise InvalidInputError at the first difference."""
    config, turns = read_turns(replay)
    state, recorded_results = config.create_state(), replay["results"]
    replayed = _build_replay(config, state, turns, recorded_results)
    if ending := state.ending():
        reason = "complete"
    elif (reason := recorded_results["reason"]) == "complete":
        raise InvalidInputError(
            f"results.reason: says complete, but the game is not over after {len(turns)} turns"
        )
    else:
        ending = (
            "interrupted" if (reason, recorded_results["ending"]) == ("deadline", "interrupted") else reason
        )
    replayed["results"] = build_results(
        config, state, reason, ending, turns, {name: recorded_results[name] for name in SEAT_COUNTERS}
    )
    _check_equal(replay, replayed, "")


def _check_equal(recorded: Any, replayed: Any, path: str) -> None:
    if recorded == replayed:
        return
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        for key in replayed | recorded:
            _check_equal(recorded.get(key), replayed.get(key), f"{path}.{key}" if path else key)
    if isinstance(recorded, list) and isinstance(replayed, list):
        for index, pair in enumerate(zip(recorded, replayed)):
            _check_equal(*pair, path=f"{path}[{index}]")
        raise InvalidInputError(f"{path}: holds {len(recorded)} entries, but the orders give {len(replayed)}")
    raise InvalidInputError(
        f"{path}: holds {quote_value(recorded)}, but the orders give {quote_value(replayed)}"
    )
