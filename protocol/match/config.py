"""A match's config: one flat object of rule keys and hosting keys."""

import dataclasses
import secrets
from functools import cache, cached_property
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from cogmatch.engine import GAMES
from cogmatch.engine.game import Frame, Game, State
from cogmatch.protocol.errors import MAX_CAUSES, InvalidInputError, convert_validation_error, quote_value
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.text import truncate_line
from cogmatch.protocol.text.names import find_choice, normalize_name
from cogmatch.protocol.text.parsing import MIB, NOT_A_BOOL, FailFastList, normalize_keys
from cogmatch.protocol.wire import DEFAULT_CONNECT_TIMEOUT_SECONDS

MAX_CONFIG_BYTES = MIB
MAX_NAME_LENGTH = 64
MAX_TOKEN_LENGTH = 512
MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS = 0.05, 86_400.0
# Only with the reference servers' spelling is 0 allowed. It stands for these values.
REFERENCE_ZEROS = {
    "playerConnectTimeoutSeconds": MIN_TIMEOUT_SECONDS,
    "episodeTimeoutSeconds": MAX_TIMEOUT_SECONDS,
}
REFERENCE_OVERRIDES = {"playerConnectTimeoutSeconds": "player_connect_timeout_seconds"}
"""A platform adds the second key to configs that hold the first, so that pair is not a conflict."""

Timeout = Annotated[float, Field(ge=MIN_TIMEOUT_SECONDS, le=MAX_TIMEOUT_SECONDS), NOT_A_BOOL]
Delay = Annotated[float, Field(ge=0, le=MAX_TIMEOUT_SECONDS), NOT_A_BOOL]
Token = Annotated[str, Field(min_length=1, max_length=MAX_TOKEN_LENGTH)]


def generate_token() -> str:
    return secrets.token_hex(16)


class Player(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_name(cls, raw: object) -> object:
        return {"name": raw} if isinstance(raw, str) else normalize_keys(raw)


class Hosting(BaseModel):
    """The keys that every game has."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    tokens: FailFastList[Token] = Field(
        [], repr=False, description="One secret per slot; generated if omitted."
    )
    players: FailFastList[Player] = Field([], description="Names by slot; the aliases if omitted.")
    player_connect_timeout_seconds: Timeout = Field(
        DEFAULT_CONNECT_TIMEOUT_SECONDS, description="How long the lobby waits for seats."
    )
    order_timeout_seconds: Timeout | None = Field(None, description="The time that a seat has each turn.")
    episode_timeout_seconds: Timeout = Field(1200, description="No turn starts after 60% of this.")
    min_turn_seconds: Delay = Field(0, description="The minimum time that a turn stays open.")
    spectator_token: Token | None = Field(None, repr=False, description="Shows the whole match live.")
    open_spectating: bool = Field(False, description="Shows the whole match to everyone, live.")
    shutdown_grace_seconds: Delay | None = Field(None, description="How long `host` stays up after the end.")
    llm_timeout_seconds: Timeout | None = Field(None, description="The reference servers' timeout key.")
    model: str | None = Field(None, max_length=200, description="The model that plays prompt seats.")
    max_output_tokens: int | None = Field(
        None, ge=1, le=100_000, description="The limit on that model's replies."
    )
    show_player_labels: bool = Field(True, description="A reference server key; no effect.")
    prompt_variant: str | int | None = Field(
        None, exclude=True, description="A reference server key; no effect."
    )
    prompt_seed: str | int | None = Field(
        None, exclude=True, description="A reference server key; no effect."
    )


@cache
def build_config_model(game_name: str) -> type[Hosting]:
    """Return the model of a game's flat config: rule keys and hosting keys."""
    game = GAMES[game_name]
    fields: dict[str, Any] = {
        field.name: _build_rule_field(field) for field in dataclasses.fields(game.rules)
    }
    seed = Annotated[int, Field(ge=game.seeds[0], le=game.seeds[-1]), NOT_A_BOOL]
    fields["seed"] = (seed | None, Field(None, description="Random, and secret until the end, if omitted."))
    return create_model(game.title.replace(" ", "") + "Config", __base__=Hosting, **fields)


def _build_rule_field(field: dataclasses.Field[Any]) -> tuple[Any, Any]:
    metadata = field.metadata
    number = Annotated[int, Field(ge=metadata["low"], le=metadata["high"]), NOT_A_BOOL]
    kind = bool if isinstance(field.default, bool) else number
    return kind, Field(field.default, description=metadata["description"])


@dataclasses.dataclass(frozen=True)
class Config:
    """A validated config, with its seed chosen."""

    game: Game
    rules: Any
    seed: int = dataclasses.field(repr=False)
    hosting: Hosting = dataclasses.field(repr=False)

    def create_state(self) -> State:
        return self.game.start(self.rules, self.seed)

    @cached_property
    def _initial_state(self) -> State:
        return self.create_state()

    @property
    def seats(self) -> int:
        return self._initial_state.seats

    @cached_property
    def opening(self) -> Frame:
        return self._initial_state.frame()

    @cached_property
    def tokens(self) -> list[str]:
        given = self.hosting.tokens[: self.seats]
        return given + [generate_token() for _ in range(self.seats - len(given))]

    @cached_property
    def spectator_token(self) -> str:
        return self.hosting.spectator_token or generate_token()

    def get_names(self, seats: int) -> list[str]:
        given = [truncate_line(player.name, MAX_NAME_LENGTH) for player in self.hosting.players]
        return [name or alias for name, alias in zip(given + [""] * seats, self.game.aliases[:seats])]

    @cached_property
    def order_timeout_seconds(self) -> float:
        """The configured value, or else at least what a reference server would allow under this config."""
        hosting, models = self.hosting, MODELS[self.game.name]
        if hosting.order_timeout_seconds:
            return hosting.order_timeout_seconds
        llm_timeout, min_turn_seconds = hosting.llm_timeout_seconds, hosting.min_turn_seconds
        if llm_timeout and "min_turn_seconds" not in hosting.model_fields_set:
            min_turn_seconds = models.reference_min_turn_seconds
        reference = models.reference_timeout(
            llm_timeout or models.reference_llm_timeout_seconds, min_turn_seconds
        )
        return reference if llm_timeout else max(reference, models.order_timeout_seconds)

    @cached_property
    def rule_values(self) -> dict[str, int]:
        return {
            field.name: value
            for field in dataclasses.fields(self.rules)
            if (value := getattr(self.rules, field.name)) != field.default
            or not field.metadata["omit_default"]
        }

    @cached_property
    def setup(self) -> dict[str, Any]:
        """The match's constant, public properties, with the schema of `records.Setup`."""
        game = self.game
        return {
            "game": game.name,
            "variant": game.get_variant_name(self.rules),
            "turns": self._initial_state.turns,
            "aliases": list(game.aliases[: self.seats]),
            "board": game.build_board(self.rules),
            "rules": self.rule_values,
        }

    def dump_public(self) -> dict[str, Any]:
        """Return the keys that determine the game, in the form that `read_config` reads."""
        return {"seed": self.seed, **self.rule_values}

    def dump_explicit(self) -> dict[str, Any]:
        """Return the keys that were given, without the defaults."""
        return self.hosting.model_dump(exclude_unset=True, exclude_none=True)

    def dump_secret(self) -> dict[str, Any]:
        """Return every key, tokens included, from which `read_stored_config` restores this config."""
        given = self.dump_explicit()
        return {**given, "seed": self.seed, "tokens": self.tokens, "spectator_token": self.spectator_token}

    def with_hosting(self, **keys: Any) -> Self:
        return dataclasses.replace(self, hosting=self.hosting.model_copy(update=keys))


def read_config(game: Game, raw: object = None, variant: str | None = None, **overrides: Any) -> Config:
    """Validate a config. Its keys override the variant's, and `overrides` that are not None override both."""
    config = read_stored_config(game, raw, variant, **overrides)
    _check_distinct_tokens(config.hosting)
    return config


def read_stored_config(game: Game, raw: object, variant: str | None = None, **overrides: Any) -> Config:
    """Like `read_config`, but accepts duplicate tokens, which earlier releases stored."""
    if not isinstance(raw, dict | None):
        raise InvalidInputError("a config is an object of keys and values")
    keys = dict(find_choice("variant", variant, game.variants)) if variant else {}
    keys |= _canonicalize_keys(game.name, raw or {})
    keys |= {key: value for key, value in overrides.items() if value is not None}
    model = build_config_model(game.name)
    try:
        # A longer config has an unknown key among these too, and each further one would cost an error.
        hosting = model.model_validate(dict(islice(keys.items(), len(model.model_fields) + MAX_CAUSES)))
    except ValidationError as error:
        # Never suggest a key that has no effect.
        raise convert_validation_error(
            error, [key for key, field in model.model_fields.items() if not field.exclude]
        ) from None
    values = vars(hosting)
    rules = game.rules(**{name: values[name] for name in _list_rule_names(game.name) if name in keys})
    _check_seat_counts(hosting, rules.num_agents, len(game.aliases))
    return Config(game, rules, secrets.randbits(31) if values["seed"] is None else values["seed"], hosting)


def _check_distinct_tokens(hosting: Hosting) -> None:
    """The error names the slots, and never the token."""
    for slot, token in enumerate(hosting.tokens):
        if (first_slot := hosting.tokens.index(token)) < slot:
            raise InvalidInputError(f"tokens: slots {first_slot} and {slot} have the same token")
        if token == hosting.spectator_token:
            raise InvalidInputError(f"spectator_token: is the same as the token of slot {slot}")


def _check_seat_counts(hosting: Hosting, minimum: int, maximum: int) -> None:
    if "tokens" in hosting.model_fields_set and not minimum <= len(hosting.tokens) <= maximum:
        needed = minimum if len(hosting.tokens) < minimum else maximum
        raise InvalidInputError(f"tokens: should have one per seat ({needed}), not {len(hosting.tokens)}")
    if len(hosting.players) > maximum:
        raise InvalidInputError(
            f"players: should have at most one per seat ({maximum}), not {len(hosting.players)}"
        )


def _canonicalize_keys(game_name: str, raw: dict[str, Any]) -> dict[str, Any]:
    """Convert keys in any letter case, with or without underscores. Two spellings of one key must agree."""
    key_index = _build_key_index(game_name)
    keys: dict[str, Any] = {}
    given_keys: dict[str, str] = {}
    for given, value in raw.items():
        key = key_index.get(fold_key(given), given)
        if REFERENCE_OVERRIDES.get(given) in raw:
            continue
        if given_keys.setdefault(key, given) != given and raw[given_keys[key]] != value:
            raise InvalidInputError(
                f"{quote_value(given_keys[key])} and {quote_value(given)} disagree; keep one"
            )
        keys[key] = REFERENCE_ZEROS[given] if given in REFERENCE_ZEROS and value == 0 else value
    return keys


def fold_key(key: str) -> str:
    """Return the form that all accepted spellings of a config key share."""
    return normalize_name(str(key)).replace("-", "")


@cache
def _build_key_index(game_name: str) -> dict[str, str]:
    return {fold_key(key): key for key in build_config_model(game_name).model_fields}


@cache
def _list_rule_names(game_name: str) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(GAMES[game_name].rules))
