"""Outcomes of real games, cached, for simulated tournaments and ladders."""

from functools import cache
from random import Random
from statistics import fmean

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import Match
from cogmatch.server.scheduling.tournament import Schedule, find_inactive
from cogmatch.server.stats.game_table import Outcome
from cogmatch.server.stats.ratings import Ratings, Roster

FACTORY, MARKET = GAMES["factory-commons"], GAMES["fruit-market"]


def start_game(game, seed):
    return game.start(game.rules(**next(iter(game.variants.values()))), seed)


@cache
def play_game(game_name, seed, policies):
    """A policy is a baseline's name. With a trailing `?`, it sometimes plays a random baseline's order."""
    game, rng = GAMES[game_name], Random(f"{seed}{policies}")
    state, turns = start_game(game, seed), []
    while not state.ending():
        orders = []
        for slot, policy in enumerate(policies):
            if policy.endswith("?"):
                policy = rng.choice(list(game.baselines)) if rng.random() < 0.15 else policy[:-1]
            orders.append(game.baselines[policy](state.view(slot)))
        state.play_turn(orders)
        turns.append(orders)
    fingerprint = str(hash(repr(turns)))
    counts = state.scores(), state.roles(), [0] * state.seats, len(turns)
    return Outcome("default", policies, *counts, state.ending(), fingerprint, repeats_missed_orders=True)


@cache
def play_with_disconnect(game_name, seed, policies, disconnecting_slot):
    """A rated match, which `disconnecting_slot` leaves as soon as its score is below the mean."""
    game = GAMES[game_name]
    match = Match(read_config(game, seed=seed), 0, rated=True)
    match.record_frames = False
    for slot, policy in enumerate(policies):
        match.assign_baseline(slot, policy)
    match.advance_time(0)
    while match.results is None:
        if (scores := match.state.scores())[disconnecting_slot] < fmean(scores):
            match.assign_baseline(disconnecting_slot, None)
            match.remove_seat(disconnecting_slot, 0)
        match.advance_time(0)
        match.release_turn(0)
    state = match.state
    counts = state.scores(), state.roles(), match.results["fallbacks"], len(match.turns)
    fingerprint = str(hash(repr(match.turns)))
    return Outcome("default", policies, *counts, state.ending(), fingerprint, repeats_missed_orders=True)


def play_lineup(game, seed, bots):
    """A bot is a policy, with any `#suffix`."""
    return play_game(game.name, seed, tuple(bot.partition("#")[0] for bot in bots))._replace(bots=bots)


def create_schedule(game, entrants, match_count, seed=0, seed_count=1, owners=None):
    """The lower `seed_count` is, the more games come from the cache."""
    return Schedule(
        entrants,
        seats=len(game.aliases),
        variants=["default"],
        seeds=range(seed_count),
        matches=match_count,
        seed=seed,
        owners=owners,
        house=[game.fallback],
        deal_roles=lambda _, game_seed: get_roles(game.name, game_seed),
    )


@cache
def get_roles(game_name, seed):
    return start_game(GAMES[game_name], seed).roles()


def play_tournament(game, *args, **options):
    return [play_lineup(game, seed, bots) for _, seed, bots in create_schedule(game, *args, **options)]


def rate_tournament(game, entrants, outcomes, owners=None, **options):
    """The standings by bot."""
    owners = owners or {}
    inactive = find_inactive(entrants, owners)
    roster = Roster({bot: owners.get(bot) for bot in entrants}, inactive, fillers=[game.fallback], **options)
    return {row.bot: row for row in Ratings(outcomes).compute_standings(roster)}
