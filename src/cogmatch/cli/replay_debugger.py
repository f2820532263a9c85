"""cogmatch replay --bot"""

import json
from functools import partial
from typing import Any

from cogmatch.cli.terminal import sanitize_text
from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.match.replay import read_turns
from cogmatch.server.runner.replay_debugger import RerunTurn, rerun_turns
from cogmatch.server.transport.stop_signals import run_until_stopped


def debug_replay(replay: dict[str, Any], name: str, slot: int | None, last_turn: int | None) -> None:
    """Print each order of the bot `name` beside the recorded one, and the view of `last_turn`."""
    config, turns = read_turns(replay)
    bot = find_bot(name, config.game)
    if slot is None:
        names = replay["results"]["names"]
        if names.count(bot.name) != 1:
            seats = ", ".join(f"{slot} ({name})" for slot, name in enumerate(names))
            raise InvalidInputError(f"say whose views to show, with --slot: {seats}")
        slot = names.index(bot.name)
    if not 0 <= slot < config.seats:
        raise InvalidInputError(f"--slot: this match has slots 0 to {config.seats - 1}, not {slot}")
    if not turns or (last_turn is not None and not 1 <= last_turn <= len(turns)):
        raise InvalidInputError(f"--turn: this match has {len(turns)} turns, counted from 1")

    show_turn = partial(_print_turn, last_turn=last_turn)
    run_until_stopped(rerun_turns(config, turns[:last_turn], slot, bot, show_turn))


def _print_turn(turn: RerunTurn, last_turn: int | None) -> None:
    current_order, recorded = turn.current["order"], turn.recorded
    outcome = f"no order: {turn.fault_cause}" if turn.fault_cause else _format_json(current_order)
    lines = [f"turn {turn.number}: {outcome}"]
    if (
        turn.fault_cause
        or {key: value for key, value in current_order.items() if key != "notes"} != recorded["order"]
    ):
        lines.append(f"  the replay has {_format_json(recorded['order'])} ({recorded['source']})")
    if turn.number == last_turn:
        lines.append(f"\nIts view at turn {turn.number}:")
        lines += [f"  {key}: {_format_json(value)}" for key, value in turn.view.items()]
    print(sanitize_text("\n".join(lines)), flush=True)


def _format_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
