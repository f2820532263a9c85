"""The requirements of the game interface, each as a function that checks it on seeded random games."""

import dataclasses
import hashlib
import json
import os
import subprocess
import sys
from array import array
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from random import Random
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cogmatch.engine.features import FeatureWriter
from cogmatch.engine.game import Event, Frame, Game, State
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.testing.random_play import play_turns, sample_game

GAME_COUNT = 6
SUBPROCESS_TIMEOUT_SECONDS = 300


def check_determinism(game: Game) -> None:
    expected = compute_digests(game)
    _require_true(
        compute_digests(game) == expected, "the same rules, seed and orders gave two different games"
    )
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    _require_true(
        compute_digests_in_subprocess(game, PYTHONHASHSEED=hash_seed) == expected,
        "a process with another PYTHONHASHSEED played a different game",
    )


def check_declarations(game: Game) -> None:
    models = MODELS[game.name]
    _require_true(game.fallback in game.baselines, f"fallback {game.fallback!r} is not in baselines")
    _require_valid_order(game, "idle_order", game.idle_order)
    for name, baselines in game.populations.items():
        _require_true(set(baselines) <= set(game.baselines), f"population {name!r} has an unknown baseline")
    _require_true(hasattr(game.rules(), "num_agents"), "the rules have no num_agents")
    _require_true(next(iter(game.variants.values()), None) == {}, "the first variant must override no rule")
    for name, overrides in game.variants.items():
        rules = game.rules(**overrides)
        _require_true(game.get_variant_name(rules) == name, f"get_variant_name does not recognize {name!r}")
        _require_type("the board", models.board, game.build_board(rules))
        _require_true(bool(models.describe_rules(rules)), "describe_rules returned no topic")
        for field in dataclasses.fields(rules):
            _require_true(
                field.metadata["low"] <= getattr(rules, field.name) <= field.metadata["high"],
                f"{field.name} is out of range in variant {name!r}",
            )


def check_suites(game: Game) -> None:
    for version, suite in game.suites.items():
        for name, scenario in suite.scenarios.items():
            label = f"scenario {name!r} of suite {version}"
            variant = scenario.variant or next(iter(game.variants))
            _require_true(variant in game.variants, f"{label} has an unknown variant")
            seats = game.start(game.rules(**game.variants[variant]), game.seeds[0]).seats
            bots = {*scenario.co_players, *suite.reference_bots}
            _require_true(bots <= game.policies.keys(), f"{label} has an unknown bot")
            _require_true(1 <= scenario.copies <= seats, f"{label} should have 1 to {seats} copies")
            _require_true(
                bool(scenario.co_players) == (scenario.copies < seats),
                f"{label} should have co-players if and only if its copies leave a seat free",
            )
            _require_true(
                scenario.anchors[0] < scenario.anchors[1], f"{label} should have increasing anchors"
            )


def check_rule_bounds(game: Game) -> None:
    for bound, seed in ("low", game.seeds[0]), ("high", game.seeds[-1]):
        fields: Any = dataclasses.fields(game.rules)
        rules = game.rules(**{field.name: type(field.default)(field.metadata[bound]) for field in fields})
        state = game.start(rules, seed)
        _require_true(state.seats <= len(game.aliases), f"{state.seats} seats need as many aliases")
        while state.ending() is None and state.turns_played < state.turns:
            state.play_turn([game.baselines[game.fallback](view) for view in _list_views(state)])
        _require_true(
            state.turns_played >= 1 and state.ending() is not None,
            f"with every rule at its {bound} bound, the game must end after 1 to {state.turns} turns",
        )


def check_recording(game: Game) -> None:
    for (_, state, turns), (_, unrecorded, _) in zip(_start_games(game), _start_games(game)):
        frames: list[Frame] = []
        for orders in play_turns(state, turns, frames, []):
            unrecorded.play_turn(orders)
            _require_true(
                _take_snapshot(state) == _take_snapshot(unrecorded),
                "recording frames or events changed the game",
            )
            _require_true(frames[-1:] == [state.frame()], "a turn's last frame differs from State.frame()")
        _require_true(
            len(set(map(id, frames))) == len(frames), "two recorded frames are the same list object"
        )


def check_cloning(game: Game) -> None:
    for _, state, turns in _start_games(game):
        for orders in turns:
            before, clone = _take_snapshot(state), state.clone()
            _require_true(_take_snapshot(clone) == before, "a clone differs from its original")
            clone_record = _record_turn(clone, orders)
            _require_true(_take_snapshot(state) == before, "playing a clone changed its original")
            _require_true(_record_turn(state, orders) == clone_record, "a clone played a turn differently")


def check_types(game: Game) -> None:
    models = MODELS[game.name]
    for _, state, _ in _visit_states(game):
        _require_type("the results", models.results, state.results())
        _require_true(len(state.scores()) == state.seats, "scores() must have one entry per seat")
        for slot, view in enumerate(_list_views(state)):
            _require_type("a view", models.view, view)
            _require_true(
                (view.get("slot"), view.get("turn")) == (slot, state.turns_played + 1),
                "a view must have the seat's `slot` and the next `turn`, counted from 1",
            )


def check_secrets(game: Game) -> None:
    for index in range(GAME_COUNT):
        rules, _, turns = sample_game(game, index)
        seed = max(game.seeds[0], min(game.seeds[-1], 1_987_654_321) - index)
        state = game.start(rules, seed)
        events: list[Event] = []
        texts = []
        while state.ending() is None:
            orders = turns[state.turns_played % len(turns)]
            orders = [order | {"notes": f"secret-{slot}"} for slot, order in enumerate(orders)]
            state.play_turn(orders, None, events)
            for slot, view in enumerate(_list_views(state)):
                texts.append(json.dumps(view))
                _require_true(
                    view.get("notes") == f"secret-{slot}", "a view must have the last order's `notes`"
                )
                _require_true(texts[-1].count("secret-") == 1, "a view contains another seat's notes")
            texts.append(json.dumps([state.public_view(), state.results(), events]))
            _require_true(
                "secret-" not in texts[-1], "the public view, the results or the events contain notes"
            )
            events.clear()
        # A short seed would occur in the text by chance.
        _require_true(
            seed < 10**6 or str(seed) not in "".join(texts), "a view, an event or a result has the seed"
        )


def check_aliasing(game: Game) -> None:
    for (_, state, turns), (_, control, control_turns) in zip(_start_games(game), _start_games(game)):
        frames: list[Frame] = []
        events: list[Event] = []
        for orders in play_turns(state, turns, frames, events):
            control.play_turn(control_turns[control.turns_played])
            expected = _take_snapshot(control)
            _clear_recursively([orders, frames, events, _collect_outputs(state)])
            _require_true(
                _take_snapshot(state) == expected, "mutating an order or a returned value changed the game"
            )


def check_baselines(game: Game) -> None:
    for _, state, _ in _visit_states(game):
        view = state.view(state.turns_played % state.seats)
        original = deepcopy(view)
        for name, baseline in game.policies.items():
            order = baseline(view)
            _require_valid_order(game, f"baseline {name!r}", order)
            _require_true(order == baseline(view), f"baseline {name!r} gave two orders for one view")
            _require_true(view == original, f"baseline {name!r} mutated its view")


def check_seat_frames(game: Game) -> None:
    for _, state, turns in _start_games(game):
        frames = [state.frame()]
        state.play_turn(turns[0], frames)
        for slot in range(state.seats):
            seat_frames = state.seat_frames(slot, frames)
            _require_true(len(seat_frames) == len(frames), "seat_frames must return one frame per tick")
            _require_true(seat_frames == frames or not game.has_public_state, "public frames were filtered")
            _require_true(
                {type(n) for frame in seat_frames for n in frame} == {int}, "a frame has a non-integer"
            )
            MODELS[game.name].decode_frame(seat_frames[-1], state.seats)


def check_determinization(game: Game) -> None:
    for rules, state, frames in _visit_states(game):
        slot = state.turns_played % state.seats
        if state.ending() is None:
            imagined = game.imagine(rules, state.view(slot), state.seat_frames(slot, frames), Random(0), None)
            _require_true(
                imagined.view(slot) == state.view(slot), "imagine gave a state with a different view"
            )


def check_encoding(game: Game) -> None:
    feature_counts, action_count, random = set(), len(game.actions.names), Random(0)
    for rules, state, _ in _visit_states(game):
        view = state.view(state.turns_played % state.seats)
        features, mask = game.encode_view(rules, view), game.actions.build_mask(rules, view)
        feature_counts.add(len(features))
        _require_true(all(0 <= feature <= 1 for feature in features), "a feature is outside [0, 1]")
        _require_true(len(mask) == action_count and any(mask), "a mask needs a byte per action, and one set")
        candidates = game.actions.list_candidates(rules, view)
        _require_true(set(candidates) <= set(range(action_count)), "a candidate is not an action index")
        action = random.randrange(action_count)
        _require_valid_order(game, f"action {action}", game.actions.decode_action(view, action))
    _require_true(len(feature_counts) == 1, f"the number of features varies: {sorted(feature_counts)}")


def check_state_encoding(game: Game) -> None:
    if (encoding := game.state_encoding) is None:
        return
    random, state_sizes = Random(0), set()
    for rules, state, _ in _visit_states(game):
        slot, action = random.randrange(state.seats), random.randrange(len(game.actions.names))
        view, features, hidden = state.view(slot), FeatureWriter(), FeatureWriter()
        encoding.write_observation(state, slot, features)
        _require_true(
            features.to_list() == array("f", game.encode_view(rules, view)).tolist()
            and encoding.build_mask(state, slot) == game.actions.build_mask(rules, view)
            and encoding.decode_action(state, slot, action) == game.actions.decode_action(view, action),
            "state_encoding differs from the encoding of the seat's view",
        )
        if encoding.write_hidden_state:
            encoding.write_hidden_state(state, hidden)
        _require_true(all(0 <= each <= 1 for each in hidden.to_list()), "a hidden feature is outside [0, 1]")
        state_sizes.add((state.seats, len(hidden.to_bytes())))
    _require_true(len(state_sizes) == len(dict(state_sizes)), "the number of hidden features varies")


CHECKS: list[Callable[[Game], None]] = [
    check_declarations,
    check_rule_bounds,
    check_types,
    check_baselines,
    check_suites,
    check_cloning,
    check_recording,
    check_aliasing,
    check_secrets,
    check_seat_frames,
    check_determinization,
    check_encoding,
    check_state_encoding,
    check_determinism,
]


def compute_digests(game: Game) -> list[str]:
    """Return a hash of every output of each sampled game."""
    digests = []
    for _, state, turns in _start_games(game):
        records = [_record_turn(state, orders) for orders in turns]
        text = json.dumps([records, state.closing_events("complete", str(state.ending()))])
        digests.append(hashlib.sha256(text.encode()).hexdigest())
    return digests


def compute_digests_in_subprocess(game: Game, **environment: str) -> list[str]:
    script = (
        f"from {__name__} import compute_digests; from cogmatch.engine import GAMES;"
        f"print(*compute_digests(GAMES[{game.name!r}]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        text=True,
        timeout=SUBPROCESS_TIMEOUT_SECONDS,
    )
    return output.splitlines()[-1].split()


def _start_games(game: Game) -> Iterator[tuple[Any, State, list[list[Any]]]]:
    for index in range(GAME_COUNT):
        rules, seed, turns = sample_game(game, index)
        yield rules, game.start(rules, seed), turns


def _visit_states(game: Game) -> Iterator[tuple[Any, State, list[Frame]]]:
    """Yield the rules, the state and the previous turn's frames, at the start and after every turn."""
    for rules, state, turns in _start_games(game):
        frames: list[Frame] = []
        yield rules, state, frames
        for _ in play_turns(state, turns, frames):
            yield rules, state, frames
            frames.clear()


def _record_turn(state: State, orders: list[Any]) -> list[Any]:
    frames: list[Frame] = []
    events: list[Event] = []
    state.play_turn(orders, frames, events)
    return [frames, state.seat_frames(state.seats - 1, frames), events, _take_snapshot(state)]


def _list_views(state: State) -> list[Any]:
    return [state.view(slot) for slot in range(state.seats)]


def _collect_outputs(state: State) -> list[Any]:
    outputs = [state.frame(), state.scores(), state.positions(), state.roles(), state.results()]
    return [*outputs, state.turns_played, state.ending(), state.public_view(), _list_views(state)]


def _take_snapshot(state: State) -> str:
    """Return every output of `state` as text, which later mutations cannot affect."""
    return json.dumps(_collect_outputs(state))


def _clear_recursively(value: object) -> None:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _clear_recursively(item)
        value.clear()


def _require_true(condition: bool, message: str) -> None:
    """Unlike `assert`, this also runs under `python -O`."""
    if not condition:
        raise AssertionError(message)


@cache
def _get_adapter(expected_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(expected_type)


def _require_type(subject: str, expected_type: Any, value: object) -> None:
    """Require that no key is missing or extra, and that no value needs conversion."""
    try:
        validated = _get_adapter(expected_type).validate_python(value, strict=True, extra="forbid")
    except ValidationError as error:
        raise AssertionError(f"{subject} does not match its declared type: {error}") from None
    _require_true(validated == value, f"{subject} needs conversion to match its declared type")


def _require_valid_order(game: Game, source: str, order: object) -> None:
    models = MODELS[game.name]
    _require_type(f"the order of {source}", models.order, order)
    try:
        _require_true(models.read_order(order) == order, f"read_order changes the order of {source}")
    except InvalidInputError as error:
        raise AssertionError(f"the order of {source} is invalid: {error}") from None
