"""Plays scripts: whole games from a config and either orders or baselines, with no network."""

from collections.abc import Buffer, Callable
from functools import cache
from typing import Any

from cogmatch.engine.game import Game, State
from cogmatch.protocol.errors import InvalidInputError, make_choice_error, prefix_errors, quote_value
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.games.models import JsonObject, read_slots
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.match.results import build_results
from cogmatch.protocol.text.names import find_choice, find_game
from cogmatch.protocol.text.parsing import MIB, normalize_keys, parse_json
from cogmatch.protocol.text.splitting import split_object, split_rows

MAX_LINE_LENGTH = 16 * MIB
KEYS = ("game", "name", "variant", "config", "orders", "bots", "expect")
_ORDER_CACHE_SIZE = 4096
_LONGEST_CACHED_ORDER = 1024


def simulate_script(line: str) -> dict[str, Any]:
    """Return the results of the script in `line`, with its `name` and the final `positions`."""
    script = _parse_script(line)
    if "game" not in script:
        raise InvalidInputError("game is missing")
    if not isinstance(script.get("name", ""), str):
        raise InvalidInputError(f"name: should be text, not {quote_value(script['name'])}")
    game = find_game(str(script["game"]))
    with prefix_errors("config"):
        config = read_config(game, script.get("config"), str(script.get("variant", "")))
    state = config.create_state()
    if "orders" in script:
        ending = _play_orders(game, state, script["orders"])
    elif "bots" in script:
        ending = _play_baselines(game, state, script["bots"])
    else:
        raise InvalidInputError("needs either orders or bots")
    results = build_results(config, state, "complete", ending)
    return {"name": script.get("name"), **results, "positions": state.positions()}


def _parse_script(line: str) -> dict[str, Any]:
    """Return the values that are not null, by canonical key. `orders` is left as JSON text."""
    try:
        texts: dict[str, bytes] = normalize_keys(split_object(line))
    except ValueError as error:
        raise InvalidInputError(str(error)) from None
    script: dict[str, Any] = {}
    for key, text in texts.items():
        if text == b"null":
            continue
        if key not in KEYS:
            raise make_choice_error("key", key, KEYS)
        try:
            script[key] = text if key == "orders" else parse_json(text)
        except InvalidInputError as error:
            raise InvalidInputError(f"{key}: {error}") from None
    return script


@cache
def _create_order_reader(game_name: str) -> Callable[[Buffer], JsonObject]:
    """Return a function from JSON text to a valid order, which the caller must not mutate.

    Parsing and validating an order costs more than playing it, and a game has few distinct orders.
    """
    read_file_order = MODELS[game_name].read_file_order
    orders: dict[bytes, JsonObject] = {}

    def read_order(buffer: Buffer) -> JsonObject:
        text = b"" + buffer  # Three times as fast as `bytes(buffer)`.
        if (order := orders.get(text)) is None:
            order = read_file_order(parse_json(text))
            if len(orders) == _ORDER_CACHE_SIZE:
                orders.clear()
            if len(text) <= _LONGEST_CACHED_ORDER:
                orders[text] = order
        return order

    return read_order


def _play_orders(game: Game, state: State, text: bytes) -> str:
    if (turns := split_rows(text)) is None:
        raise InvalidInputError("orders: should be a list with one entry per turn")
    read_order, seat_count = _create_order_reader(game.name), state.seats
    for turn, raw_orders in enumerate(turns, start=1):
        try:
            state.play_turn(read_slots(raw_orders, seat_count, read_order))
        except InvalidInputError as error:
            raise InvalidInputError(f"orders: turn {turn}: {error}") from None
        if ending := state.ending():
            return ending
    raise InvalidInputError(f"orders: only {len(turns)} turns are given, and the game lasts {state.turns}")


def _play_baselines(game: Game, state: State, names: object) -> str:
    if not isinstance(names, list) or len(names) != state.seats:
        raise InvalidInputError(f"bots: should be a list of {state.seats} baselines, one per slot")
    baselines = [find_choice("baseline", str(name), game.policies) for name in names]
    while not (ending := state.ending()):
        state.play_turn([baseline(state.view(slot)) for slot, baseline in enumerate(baselines)])
    return ending
