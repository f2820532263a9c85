"""What every environment shares: a game under fixed rules, with its encodings and spaces."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from cogmatch.clients.rl.encoding import FEATURE_DTYPE, Mask, Observation, read_action
from cogmatch.engine.batch import get_state_encoding, write_global_state
from cogmatch.engine.features import FeatureWriter
from cogmatch.engine.game import State
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.protocol.match.results import build_results
from cogmatch.protocol.text.names import find_game


class Task:
    def __init__(self, game: str, variant: str | None, config: Mapping[str, Any] | None) -> None:
        self.game = find_game(game)
        self.config = read_config(self.game, dict(config) if isinstance(config, Mapping) else config, variant)
        if "seed" in self.config.hosting.model_fields_set:
            raise InvalidInputError("config: give the seed to reset(seed=...), as each episode has its own")
        self.rules, self.seats = self.config.rules, self.config.seats
        self.encoding = get_state_encoding(self.game, self.rules)
        state = self.config.create_state()
        self.feature_count = self.encode_observations(state, [0]).size
        self.state_size = self.encode_global_states([state]).size

    def __reduce__(self) -> tuple[Any, ...]:
        """A `Game` cannot be pickled, so a copy looks it up by name."""
        return Task, (self.game.name, None, self.config.dump_explicit())

    def choose_seed(self, seed: int | None, random: np.random.Generator) -> int:
        """A given seed gives the same deal as it does in a match."""
        return int(random.integers(2**31) if seed is None else seed) % self.game.seeds.stop

    def encode_observations(self, state: State, slots: Sequence[int]) -> Observation:
        """Return a row for each slot."""
        features = FeatureWriter()
        for slot in slots:
            self.encoding.write_observation(state, slot, features)
        return _convert_features(features, len(slots))

    def encode_global_states(self, states: Sequence[State]) -> Observation:
        """Return a row for each state."""
        features = FeatureWriter()
        for state in states:
            write_global_state(self.encoding, state, features)
        return _convert_features(features, len(states))

    def build_masks(self, state: State, slots: Sequence[int]) -> Mask:
        """Return a row for each slot."""
        flags = bytearray().join([self.encoding.build_mask(state, slot) for slot in slots])
        return np.ndarray((len(slots), len(self.game.actions.names)), np.int8, flags)

    def decode_action(self, state: State, slot: int, action: Any) -> Any:
        return self.encoding.decode_action(state, slot, read_action(self.game, slot, action))

    def build_results(self, state: State, seed: int, ending: str) -> dict[str, Any]:
        config = Config(self.game, self.rules, seed, self.config.hosting)
        return build_results(config, state, "complete", ending)


def create_feature_space(*shape: int) -> Space[Any]:
    return Box(0.0, 1.0, shape, np.float32)


def _convert_features(features: FeatureWriter, row_count: int) -> Observation:
    return np.frombuffer(features.to_bytes(), FEATURE_DTYPE).astype(np.float32).reshape(row_count, -1)
