"""A validated tournament with every default resolved, from which any node can play any of its fixtures."""

import secrets
import threading
from collections.abc import Callable
from functools import cached_property
from itertools import batched
from random import Random
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot, make_baseline
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.api.arena import Name
from cogmatch.protocol.api.tournament import MAX_REMOTE_MATCHES, Entrant, NewTournament, RankBy, make_label
from cogmatch.protocol.errors import InvalidInputError, prefix_errors, quote_value
from cogmatch.protocol.match.config import MAX_TIMEOUT_SECONDS, read_config
from cogmatch.protocol.text.names import find_choice, find_game, normalize_name
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.scheduling.lineups import Fixture
from cogmatch.server.scheduling.tournament import ROUNDS_PER_SEASON, Schedule

# With the maximum episode timeout, no seat can force the `deadline` ending, which leaves a match unrated.
RATED_TIMEOUTS = {"episode_timeout_seconds": MAX_TIMEOUT_SECONDS, "player_connect_timeout_seconds": 60}
PER_MATCH_KEYS = ("seed", "tokens", "players", "spectator_token")
_SCHEDULE_LOCK = threading.Lock()
"""Without it, each of a tournament's batches would draw the same season."""

type QueueKind = Literal["direct", "seated", "sandboxed"]
"""Where matches are played: in worker processes, as live matches, or as live matches with `--uploads`."""
type BotFinder = Callable[[str, Game], BotSpec]


class Plan(BaseModel):
    """The field names are stored, and hashed into the id of a tournament that is read from a file."""

    name: str
    game: str
    configs: dict[str, dict[str, Any]]
    """By variant."""
    entrants: list[Participant]
    owners: dict[str, str]
    house: list[str]
    local_house: list[str] = Field([], exclude_if=lambda names: not names)
    """The names in `house` that are local bots. The others are baselines."""
    matches: int
    seed: int
    wait_seconds: float
    rank_by: RankBy = Field("score", exclude_if=lambda rank_by: rank_by == "score")

    @property
    def remote_entrants(self) -> list[Participant]:
        return [entrant for entrant in self.entrants if entrant.kind == "remote"]

    @property
    def uploaded_entrants(self) -> list[Participant]:
        return [entrant for entrant in self.entrants if entrant.kind == "uploaded"]

    @property
    def queue_kind(self) -> QueueKind:
        return "sandboxed" if self.uploaded_entrants else "seated" if self.remote_entrants else "direct"

    @cached_property
    def schedule(self) -> Schedule:
        game = GAMES[self.game]
        configs = {variant: read_config(game, keys) for variant, keys in self.configs.items()}
        return Schedule(
            [entrant.name for entrant in self.entrants],
            seats=next(iter(configs.values())).seats,
            variants=list(self.configs),
            seeds=game.seeds,
            matches=self.matches,
            seed=self.seed,
            owners=self.owners,
            house=self.house,
            deal_roles=lambda variant, seed: game.start(configs[variant].rules, seed).roles(),
        )

    def get_fixture(self, tournament_id: str, index: int) -> tuple[Fixture, RatedEntry]:
        """Blocks for seconds when it draws a season of hundreds of entrants."""
        with _SCHEDULE_LOCK:
            fixture = self.schedule[self._fixture_order[index]]
        return fixture, RatedEntry(
            tournament_id, index, tuple(map(self._participants.__getitem__, fixture.bots))
        )

    @cached_property
    def _participants(self) -> dict[str, Participant]:
        house = {name: Participant(name, "baseline", name) for name in self.house}
        house |= {name: Participant(name, "local") for name in self.local_house}
        return house | {entrant.name: entrant for entrant in self.entrants}

    @cached_property
    def _fixture_order(self) -> list[int] | range:
        """Shuffled for remote bots, so that a match's results do not reveal who plays in the next."""
        if not self.remote_entrants:
            return range(self.matches)
        rng, season = Random(f"{self.seed}/order"), ROUNDS_PER_SEASON * self.schedule.round_length
        keys = [rng.random() for _ in range(self.matches)]
        seasons = batched(range(self.matches), season, strict=False)
        return [index for indexes in seasons for index in sorted(indexes, key=keys.__getitem__)]


def find_baseline(text: str, game: Game) -> BotSpec:
    """The bot finder for a tournament received through the API, whose `text` must never be executed."""
    if (name := normalize_name(text)) not in game.policies:
        raise InvalidInputError(
            f"{quote_value(text)} is not a baseline ({', '.join(game.policies)}); an arena runs no code "
            'that a tournament names, so list remote and uploaded bots in entrants, as {remote = "owner/bot"}'
        )
    return make_baseline(name)


def make_plan(request: NewTournament, find_bot: BotFinder = find_baseline) -> tuple[Plan, dict[str, BotSpec]]:
    """Validate `request`, and return its plan and the specs of its local bots by name."""
    with prefix_errors("game"):
        game = find_game(request.game)
    entrants: dict[str, Participant] = {}
    owners: dict[str, str] = {}
    bot_specs: dict[str, BotSpec] = {}
    for index, entrant in enumerate(request.entrants):
        with prefix_errors(f"entrants.{index}"):
            participant, spec = _resolve_entrant(entrant, game, find_bot)
            if participant.name in entrants or (
                participant.name in game.baselines and participant.source != participant.name
            ):
                raise InvalidInputError(
                    f"the name {quote_value(participant.name)} is taken; give this entrant a unique name"
                )
        entrants[participant.name] = participant
        if spec:
            bot_specs[participant.name] = spec
        if owner := get_owner(participant.source) if participant.kind == "remote" else entrant.owner:
            owners[participant.name] = owner
    with prefix_errors("house"):
        house = _resolve_house(request.house or [game.fallback], game, find_bot, entrants, bot_specs)
    plan = Plan(
        name=request.name,
        game=game.name,
        configs=_build_configs(request, game),
        entrants=list(entrants.values()),
        owners=owners,
        house=[bot.name for bot in house],
        local_house=[bot.name for bot in house if bot.kind == "local"],
        matches=request.matches,
        seed=secrets.randbits(63) if request.seed is None else request.seed,
        wait_seconds=request.wait_seconds,
        rank_by=request.rank_by,
    )
    if plan.remote_entrants and plan.matches > MAX_REMOTE_MATCHES:
        raise InvalidInputError(f"matches: should be at most {MAX_REMOTE_MATCHES} with remote entrants")
    return plan, bot_specs


def _resolve_entrant(entrant: Entrant, game: Game, find_bot: BotFinder) -> tuple[Participant, BotSpec | None]:
    if entrant.remote is not None:
        remote = _parse_remote_id(entrant.remote)
        return Participant(entrant.name or remote, "remote", remote), None
    spec = find_bot(entrant.bot or "", game)
    name = entrant.name or make_label(spec.name)
    if isinstance(spec, PythonBot) and spec.is_baseline:
        return Participant(name, "baseline", spec.source), None
    return Participant(name, "local"), spec


def _parse_remote_id(text: str) -> str:
    owner, _, rest = text.partition("/")
    try:
        owner, *bot = TypeAdapter(list[Name]).validate_python([owner, *rest.split("@", 1)])
    except ValidationError:
        raise InvalidInputError(
            f"remote: should look like owner/bot or owner/bot@version, not {quote_value(text)}"
        ) from None
    return f"{owner}/{'@'.join(bot)}"


def _build_configs(request: NewTournament, game: Game) -> dict[str, dict[str, Any]]:
    configs = {}
    for variant in request.variants or list(game.variants)[:1]:
        with prefix_errors("variants"):
            find_choice("variant", variant, game.variants)
        with prefix_errors("config"):
            config = read_config(game, request.config, variant)
            explicit_values = config.dump_explicit()
            if reserved_keys := [key for key in PER_MATCH_KEYS if key in explicit_values]:
                raise InvalidInputError(f"{reserved_keys[0]} is chosen for each match; leave it out")
        configs[normalize_name(variant)] = RATED_TIMEOUTS | explicit_values | config.rule_values
    return configs


def _resolve_house(
    texts: list[str],
    game: Game,
    find_bot: BotFinder,
    entrants: dict[str, Participant],
    bot_specs: dict[str, BotSpec],
) -> list[Participant]:
    """Return the house bots, and add the local ones to `bot_specs`. One may also be an entrant."""
    house: list[Participant] = []
    for text in texts:
        bot, spec = _resolve_entrant(Entrant.model_validate(text), game, find_bot)
        same_name_bots = [each for each in (*entrants.values(), *house) if each.name == bot.name]
        if any(each != bot for each in same_name_bots) or (
            spec and (bot_specs.setdefault(bot.name, spec) != spec or bot.name in game.baselines)
        ):
            raise InvalidInputError(
                f"another bot has the name {quote_value(bot.name)}; rename that entrant, or this bot's file"
            )
        house.append(bot)
    return house
