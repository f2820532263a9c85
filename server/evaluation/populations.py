"""Builds an evaluation's populations from `--against`, `--set` and `--suite`."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

from cogmatch.clients.sdk.bot_spec import BotSpec, find_bot, get_baseline_name, make_baseline
from cogmatch.engine.game import Game, Suite
from cogmatch.protocol.errors import InvalidInputError, make_choice_error, prefix_errors, quote_value
from cogmatch.protocol.match.config import Config, fold_key, read_config
from cogmatch.protocol.text.names import find_choice, normalize_name
from cogmatch.server.evaluation.plan import SELF_PLAY, Population, list_populations

MAX_SWEEP_POINTS = 1000

type Sweep = dict[str, list[int]]
"""The values of each rule, by its key."""


def parse_co_players(game: Game, arguments: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return each population's co-players, by its name. A co-player is SELF_PLAY or a BOT argument."""
    named, selected = list_populations(game), {}
    for argument in arguments:
        if (name := normalize_name(argument)) in named:
            selected[name] = named[name]
            continue
        parts = [argument] if Path(argument).exists() else [part.strip() for part in argument.split(",")]
        if any(normalize_name(part) in named.keys() - game.policies for part in parts):
            raise InvalidInputError(
                "--against: commas mix bots in one match; for more populations, repeat it"
            )
        parts = [get_baseline_name(_find_co_player(game, part)) or part for part in parts]
        selected[",".join(parts).encode(errors="replace").decode()] = tuple(parts)
    return selected or named


def _find_co_player(game: Game, argument: str) -> BotSpec:
    try:
        with prefix_errors("--against"):
            return find_bot(argument, game)
    except InvalidInputError:
        if argument and (not argument.replace("-", "_").isidentifier() or Path(argument).exists()):
            raise
    choices = [*list_populations(game), *game.policies, "or give any other BOT"]
    raise make_choice_error("population", argument, choices)


def find_co_players(
    game: Game, populations: Mapping[str, Population], bots: Sequence[BotSpec]
) -> dict[str, BotSpec]:
    """Return the co-players by their keys in `populations`, with names that differ from those of `bots`."""
    keys = dict.fromkeys(key for each in populations.values() for key in each.co_players if key != SELF_PLAY)
    # A game's own populations and scenarios never use a file that has the name of a scripted bot.
    is_builtin = {key for each in populations.values() if each.scenario for key in each.co_players}
    found = {key: make_baseline(key) if key in is_builtin else find_bot(key, game) for key in keys}
    names = [bot.name for bot in (*bots, *found.values())]
    return {
        key: bot
        if get_baseline_name(bot) or names.count(bot.name) == 1
        else dataclasses.replace(bot, name=f"{key} (co-player)".encode(errors="replace").decode())
        for key, bot in found.items()
    }


def parse_sweep(game: Game, arguments: Sequence[str]) -> Sweep:
    """Parse and validate arguments of the form KEY=VALUE[,VALUE...]."""
    rule_keys = [field.name for field in dataclasses.fields(game.rules)]
    keys_by_spelling = {fold_key(key): key for key in rule_keys}
    sweep: Sweep = {}
    with prefix_errors("--set"):
        for argument in arguments:
            spelling, separator, texts = argument.partition("=")
            if not separator:
                raise InvalidInputError(f"{quote_value(argument)} should be KEY=VALUE[,VALUE...]")
            if (key := keys_by_spelling.get(fold_key(spelling))) is None:
                raise make_choice_error("rule", spelling, rule_keys)
            if key in sweep:
                raise InvalidInputError(f"{key} is set twice; join its values with commas")
            configs = (read_config(game, {key: text.strip()}) for text in dict.fromkeys(texts.split(",")))
            sweep[key] = list(dict.fromkeys(getattr(config.rules, key) for config in configs))
        if (point_count := math.prod(map(len, sweep.values()))) > MAX_SWEEP_POINTS:
            raise InvalidInputError(f"{point_count} combinations exceed the limit of {MAX_SWEEP_POINTS}")
    return sweep


def override_rules(config: Config, overrides: Mapping[str, int]) -> Config:
    return dataclasses.replace(config, rules=config.game.rules(**(config.rule_values | dict(overrides))))


def build_populations(
    co_players: Mapping[str, tuple[str, ...]], configs: Mapping[str, Config], copies: int, sweep: Sweep
) -> dict[str, Population]:
    """Return a population for each set of co-players at each point of `sweep`."""
    points = [dict(zip(sweep, values)) for values in product(*sweep.values())]
    point_configs = [
        {name: override_rules(each, point) for name, each in configs.items()} for point in points
    ]
    populations = {}
    for name, bots in co_players.items():
        for point, overridden_configs in zip(points, point_configs):
            swept_values = [f"{key}={value}".lower() for key, value in point.items() if len(sweep[key]) > 1]
            population = Population(bots, overridden_configs, copies, point)
            if copies > population.seats:
                raise InvalidInputError(f"--copies: should be at most the {population.seats} seats")
            populations[" ".join([name, *swept_values])] = population
    return populations


def find_suite(game: Game, text: str) -> tuple[int, Suite]:
    """Return the version that `text` names, and its suite."""
    if not game.suites:
        raise InvalidInputError(f"--suite: {game.name} has no scenario suite")
    versions = {str(version): version for version in game.suites} | {"latest": max(game.suites)}
    version = find_choice("suite", text, versions)
    return version, game.suites[version]


def build_scenario_populations(suite: Suite, configs: Mapping[str, Config]) -> dict[str, Population]:
    """`configs` has every variant of the game."""
    populations = {}
    for name, scenario in suite.scenarios.items():
        variant = scenario.variant or next(iter(configs))
        co_players = scenario.co_players or (SELF_PLAY,)
        populations[name] = Population(co_players, {variant: configs[variant]}, scenario.copies, {}, scenario)
    return populations
