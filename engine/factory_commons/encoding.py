"""The discrete action space and the observation encoding, for search and reinforcement learning."""

from random import Random
from typing import Final

from mypy_extensions import i64

from cogmatch.engine.factory_commons import shapes
from cogmatch.engine.factory_commons.board import COLS, ROWS
from cogmatch.engine.factory_commons.cog import Cog
from cogmatch.engine.factory_commons.determinization import imagine
from cogmatch.engine.factory_commons.machine import CYCLE, OVERRIDE, PRESS_YIELDS
from cogmatch.engine.factory_commons.rules import Rules
from cogmatch.engine.factory_commons.state import FactoryState
from cogmatch.engine.features import FeatureWriter

_ACTIONS: Final[list[tuple[shapes.Job, shapes.Cube]]] = [
    ("operate", "any"), ("operate", "pink"), ("operate", "blue"),
    ("maintain", "any"), ("maintain", "pink"), ("maintain", "blue"),
    ("strip", "any"), ("strip", "pink"), ("strip", "blue"),
    ("eat", "any"), ("idle", "any"),
]  # fmt: skip
ACTION_NAMES: Final = tuple(job if cube == "any" else f"{job} {cube}" for job, cube in _ACTIONS)
_ORDERS: Final[list[shapes.Order]] = [{"job": job, "cube": cube} for job, cube in _ACTIONS]
_FULL_MASK: Final = bytes([1] * len(_ACTIONS))
_NO_STRIP_MASK: Final = bytes([0 if job == "strip" else 1 for job, _ in _ACTIONS])
_COG_FEATURES: Final = 10


def decode_action(view: shapes.View, action: int) -> shapes.Order:
    return _ORDERS[action].copy()


def decode_seat_action(state: FactoryState, slot: int, action: int) -> shapes.Order:
    return _ORDERS[action]


def build_action_mask(rules: Rules, view: shapes.View) -> bytes:
    return _FULL_MASK if "strip" in view["legal_jobs"] else _NO_STRIP_MASK


def build_seat_mask(state: FactoryState, slot: int) -> bytes:
    return _FULL_MASK if state.floor.machine.can_ever_strip() else _NO_STRIP_MASK


def list_candidate_actions(rules: Rules, view: shapes.View) -> list[int]:
    return [action for action, allowed in enumerate(build_action_mask(rules, view)) if allowed]


def encode_view(rules: Rules, view: shapes.View) -> list[float]:
    """No feature depends on what `imagine` estimates."""
    features = FeatureWriter()
    write_observation(imagine(rules, view, [], Random(0), None), view["slot"], features)
    return features.to_list()


def write_observation(state: FactoryState, slot: int, features: FeatureWriter) -> None:
    """docs/rl.md lists the features."""
    floor = state.floor
    rules, machine = floor.rules, floor.machine
    turns_played: i64 = state.turns_played
    features.add_scaled(turns_played, rules.shifts)
    features.add_scaled(machine.integrity, 100)
    features.add_scaled(machine.cap, 100)
    features.add_scaled(PRESS_YIELDS[machine.get_band()], 4)
    features.add_scaled(machine.cooldown, rules.press_cooldown)
    features.add_scaled(machine.pink, rules.hopper_cap)
    features.add_scaled(machine.blue, rules.hopper_cap)
    features.add_flag(machine.mode == CYCLE)
    features.add_flag(machine.mode == OVERRIDE)
    features.add_scaled(len(floor.pink.cells), rules.belt_len)
    features.add_scaled(len(floor.blue.cells), rules.belt_len)
    features.add_scaled(floor.bananas.on_chute, 3 * rules.cell_banana_cap)
    features.add_one_hot(slot, 3)
    features.add_one_hot(turns_played % 3, 3)
    for offset in range(i64(3)):
        other_slot = (slot + offset) % 3
        if other_slot < len(floor.cogs):
            _write_cog(floor.cogs[other_slot], rules.shifts * rules.ticks_per_shift // 10, features)
        else:
            features.add_one_hot(-1, _COG_FEATURES)


def _write_cog(cog: Cog, high_score: i64, features: FeatureWriter) -> None:
    features.add_scaled(cog.cell % COLS, COLS)
    features.add_scaled(cog.cell // COLS, ROWS)
    features.add_one_hot(cog.hand, 2)
    features.add_scaled(cog.get_score(), high_score)
    features.add_one_hot(cog.job, 5)
