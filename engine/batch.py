"""Steps many games in one call, from action indexes to buffers of features, for reinforcement learning."""

from collections.abc import Callable
from typing import Any, Final, final

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64

from cogmatch.engine.features import FeatureWriter
from cogmatch.engine.game import Game, State, StateEncoding


def get_state_encoding(game: Game, rules: Any) -> StateEncoding:
    """Return the game's own `state_encoding`, or else an equivalent that builds each view."""

    def write_observation(state: State, slot: int, features: FeatureWriter) -> None:
        for feature in game.encode_view(rules, state.view(slot)):
            features.add_feature(float(feature))

    return game.state_encoding or StateEncoding(
        write_observation,
        lambda state, slot: game.actions.build_mask(rules, state.view(slot)),
        lambda state, slot, action: game.actions.decode_action(state.view(slot), action),
    )


def write_global_state(encoding: StateEncoding, state: State, features: FeatureWriter) -> None:
    """Append every seat's observation, and then the features that no observation has."""
    for slot in range(state.seats):
        encoding.write_observation(state, slot, features)
    if encoding.write_hidden_state is not None:
        encoding.write_hidden_state(state, features)


@final
class BatchOutput:
    """The buffers of one call, in order of game and then of slot."""

    def __init__(self) -> None:
        self.observations: Final = FeatureWriter()
        self.masks: Final = BytesWriter()
        self.rewards: Final = BytesWriter()
        """Little-endian float64."""
        self.endings: Final[dict[int, str]] = {}
        """By index, for each game that has ended."""


@final
class Batch:
    """Games with the same rules. `start_game(index)` returns the next initial state at `index`."""

    def __init__(self, encoding: StateEncoding, start_game: Callable[[int], State], seat_count: i64) -> None:
        self._write_observation: Final = encoding.write_observation
        self._build_mask: Final = encoding.build_mask
        self._decode_action: Final = encoding.decode_action
        self._start_game: Final = start_game
        self._seat_count: Final = seat_count
        self.states: list[State] = []

    def reset_games(self, reset_mask: list[bool]) -> BatchOutput:
        """Restart each game whose entry is true. The first call must start them all."""
        self.states = [
            self._start_game(index) if is_reset else self.states[index]
            for index, is_reset in enumerate(reset_mask)
        ]
        output = BatchOutput()
        for index in range(len(self.states)):
            self._write_game(index, self.states[index].scores(), output)
        return output

    def step_games(self, actions: list[list[int]]) -> BatchOutput:
        """Play a turn of each game. One that had ended restarts instead, and ignores its actions."""
        output = BatchOutput()
        for index, state in enumerate(self.states):
            if state.ending() is None:
                previous_scores = state.scores()
                state.play_turn(
                    [self._decode_action(state, slot, action) for slot, action in enumerate(actions[index])]
                )
            else:
                self.states[index] = self._start_game(index)
                previous_scores = self.states[index].scores()
            self._write_game(index, previous_scores, output)
        return output

    def _write_game(self, index: int, previous_scores: list[int], output: BatchOutput) -> None:
        state = self.states[index]
        scores = state.scores()
        for slot in range(self._seat_count):
            self._write_observation(state, slot, output.observations)
            output.masks.write(self._build_mask(state, slot))
            write_f64_le(output.rewards, float(scores[slot] - previous_scores[slot]))
        ending = state.ending()
        if ending is not None:
            output.endings[index] = ending
