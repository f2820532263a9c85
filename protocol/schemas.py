"""JSON Schemas (2020-12) of a game's config, messages, results and replay, made from the models."""

from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, create_model

from cogmatch.engine.game import Game
from cogmatch.protocol import messages
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match import records
from cogmatch.protocol.match.config import build_config_model


class _ClosedResults(records.Results):
    model_config = ConfigDict(extra="forbid")


def build_results_model(game: Game) -> type[records.Results]:
    fields: dict[str, Any] = {
        name: (kind, ...) for name, kind in get_type_hints(MODELS[game.name].results).items()
    }
    return create_model(game.title.replace(" ", "") + "Results", __base__=_ClosedResults, **fields)


def build_validators(game: Game) -> dict[str, TypeAdapter[Any]]:
    """Return a validator for each schema, by the name that `cogmatch schema` takes."""
    models = MODELS[game.name]

    def bind_generic(generic: Any, *parameters: Any) -> Any:
        return generic[parameters]

    def discriminate_union(union: Any) -> Any:
        return Annotated[union, Field(discriminator="type")]

    welcome = bind_generic(messages.Welcome, models.board)
    watching = bind_generic(messages.Watching, models.board)
    turn, end = bind_generic(messages.Turn, models.view), bind_generic(messages.End, models.view)
    types = {
        "config": build_config_model(game.name),
        "order": models.order,
        "view": models.view,
        "from-seat": discriminate_union(
            bind_generic(messages.Order, models.order) | messages.Pass | messages.Subscribe
        ),
        "to-seat": discriminate_union(welcome | turn | messages.Error | messages.Status | end),
        "to-spectator": discriminate_union(watching | messages.Played | messages.Finished),
        "results": build_results_model(game),
        "replay": bind_generic(records.Replay, models.order, models.board),
    }
    return {name: TypeAdapter(kind) for name, kind in types.items()}


def build_schemas(game: Game) -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | validator.json_schema() for name, validator in build_validators(game).items()}
