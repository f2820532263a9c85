"""The schedule of an evaluation: each bot, and the baseline, with the same slots, seed and co-players."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import orjson

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot, make_baseline
from cogmatch.engine.game import Game, Scenario
from cogmatch.protocol.match.config import Config
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.scheduling.focal import make_focal_fixture
from cogmatch.server.scheduling.lineups import Fixture

SELF_PLAY = "self-play"
"""Also the name of a co-player that is a copy of the bot under test, and whose score is not measured."""
FOCAL = ""
"""In a fixture, the name of the bot that is being measured."""


def list_populations(game: Game) -> dict[str, tuple[str, ...]]:
    return {**game.populations, SELF_PLAY: (SELF_PLAY,)}


@dataclass(frozen=True)
class Population:
    """The co-players and rules under which a bot is measured."""

    co_players: tuple[str, ...]
    """SELF_PLAY, or keys of `Plan.co_players`."""
    configs: Mapping[str, Config]
    """By variant. Their seeds are ignored."""
    copies: int = 1
    """The number of seats that the bot under test takes."""
    rule_overrides: Mapping[str, int] = field(default_factory=dict)
    """The values from `--set`, which `configs` already include."""
    scenario: Scenario | None = None

    @cached_property
    def game(self) -> Game:
        return next(iter(self.configs.values())).game

    @cached_property
    def seats(self) -> int:
        return next(iter(self.configs.values())).seats

    def get_fixture(self, index: int, seed: int, shares_deals: bool) -> Fixture:
        return make_focal_fixture(
            index,
            FOCAL,
            self.co_players,
            seats=self.seats,
            variants=list(self.configs),
            seeds=self.game.seeds,
            seed=seed,
            copies=self.copies,
            shares_deals=shares_deals,
        )[1]

    def build_job(self, fixture: Fixture, bots: tuple[BotSpec, ...]) -> MatchJob:
        return MatchJob(self.game.name, self._config_json[fixture.variant], fixture.seed, bots)

    @cached_property
    def _config_json(self) -> dict[str, bytes]:
        return {
            variant: orjson.dumps(
                config.rule_values
                | {
                    "order_timeout_seconds": config.order_timeout_seconds,
                    "player_connect_timeout_seconds": config.hosting.player_connect_timeout_seconds,
                }
            )
            for variant, config in self.configs.items()
        }


@dataclass(frozen=True)
class Plan:
    game: Game
    bots: Sequence[BotSpec]
    populations: Mapping[str, Population]
    co_players: Mapping[str, BotSpec]
    games: int
    """For each bot in each population."""
    seed: int = 0
    stop_early: bool = False
    new_processes: bool = False
    """Whether every seat of every game gets a new process."""
    suite_version: int | None = None
    """Set if the populations are the scenarios of a suite."""

    @property
    def baseline(self) -> PythonBot:
        return make_baseline(self.game.fallback)

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.populations.values() for name in each.configs))
