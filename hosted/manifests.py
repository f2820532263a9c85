"""Writes each game's Coworld manifest template from the protocol models: python hosted/manifests.py"""

import json
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.plugins import BUNDLED_GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.schemas import build_schemas
from cogmatch.protocol.wire import SUBPROTOCOL, URL_VARIABLE

Json = dict[str, Any]

IMAGE = "{{COGMATCH_IMAGE}}"
VIEWER_DIRECTORY = "replay-viewer"
TAGS = ["multi-agent", "social-dilemma", "gridworld", "turn-based"]
GLOBAL_PROTOCOL = (
    "Open the WebSocket /global. Each message is a JSON object in a text frame: `watching` at once, "
    "`played` after each turn, and `finished`, with the whole replay, at the end. Until then it shows only "
    "what every seat may know, under aliases. /client/global draws it."
)


def get_template_path(game: Game) -> Path:
    return Path(__file__).parent / game.name / "coworld_manifest_template.json"


def render_template(game: Game) -> str:
    return json.dumps(_build_manifest(game), indent=2) + "\n"


def _build_manifest(game: Game) -> Json:
    defaults, schemas = read_config(game), build_schemas(game)
    topics = MODELS[game.name].describe_rules(defaults.rules)
    readme = "\n\n".join(
        f"## {topic.replace('_', '-').capitalize()}\n\n{text}" for topic, text in topics.items()
    )
    seat_config = {
        "num_agents": defaults.seats,
        "players": [{"name": alias} for alias in game.aliases],
        "player_connect_timeout_seconds": defaults.hosting.player_connect_timeout_seconds,
    }
    return {
        "tags": TAGS,
        "episode_timeout_minutes": round(defaults.hosting.episode_timeout_seconds / 60),
        "game": {
            "name": game.name,
            "description": f"{game.title}, a social dilemma for {defaults.seats} bots. {topics['scoring']}",
            "owner": "cogmatch",
            "runnable": _build_runnable("game", "host", game.name),
            "config_schema": _adapt_config_schema(schemas["config"], defaults.seats),
            "results_schema": _adapt_results_schema(
                schemas["results"], defaults.seats, bool(defaults.create_state().roles())
            ),
            "protocols": {
                "player": _wrap_text(_describe_player_protocol(game)),
                "global": _wrap_text(GLOBAL_PROTOCOL),
            },
            "docs": {
                "readme": _wrap_text(f"# {game.title}\n\nThe numbers are the default variant's.\n\n{readme}"),
                "pages": [
                    {
                        "id": name,
                        "title": title,
                        "content": _wrap_text(f"```json\n{json.dumps(schemas[name])}\n```"),
                    }
                    for name, title in [
                        ("to-seat", "Messages to a seat"),
                        ("from-seat", "Messages from a seat"),
                    ]
                ],
            },
            "replay_viewer": {"bundle": VIEWER_DIRECTORY},
        },
        "player": [
            {"id": name, "name": name.capitalize(), "description": f"The {name} baseline of {game.title}."}
            | _build_runnable("player", "bot", name)
            for name in game.baselines
        ],
        "variants": [_build_variant(name, dict(rules), seat_config) for name, rules in game.variants.items()],
        "certification": {
            "game_config": seat_config | {"seed": 1},
            "players": [{"player_id": name} for name in islice(cycle(game.baselines), defaults.seats)],
        },
    }


def _build_runnable(kind: str, *arguments: str) -> Json:
    return {"type": kind, "image": IMAGE, "run": ["cogmatch", *arguments]}


def _wrap_text(value: str) -> Json:
    return {"type": "text", "value": value}


def _build_variant(name: str, rules: Json, seat_config: Json) -> Json:
    changes = ", ".join(f"{key} {json.dumps(value)}" for key, value in rules.items())
    return {
        "id": name,
        "name": name.replace("-", " ").capitalize(),
        "description": f"The default rules with {changes}." if changes else "The default rules.",
        "game_config": seat_config | rules,
    }


def _describe_player_protocol(game: Game) -> str:
    return (
        f"Open the WebSocket at {URL_VARIABLE} with the subprotocol `{SUBPROTOCOL}`. Each message is a JSON "
        "object in a text frame. The server sends `welcome`, a `turn` with your `view` and `deadline_ms` "
        f"before each {game.turn_name}, and `end`, after which you exit 0. Answer each `turn` with "
        '`{"type": "order", "turn": N, "order": ORDER}`. Silence means accepted; after an `error` you may '
        f"try again. With no order in time, `{game.fallback}` plays for you. The docs pages hold the "
        f"schemas. A client that offers no subprotocol gets `{MODELS[game.name].reference.protocol}`."
    )


def _adapt_config_schema(schema: Json, seats: int) -> Json:
    """The platform does not resolve `$ref` in `tokens` or `players`, and expects one score per token."""
    keys, length_limits = schema["properties"], {"minItems": seats, "maxItems": seats}
    keys["tokens"] = {"type": "array", "items": keys["tokens"]["items"], **length_limits}
    keys["players"] = {"type": "array", "items": schema.pop("$defs")["Player"], **length_limits}
    keys["num_agents"]["minimum"] = seats
    del keys["spectator_token"]  # A variant's config is public.
    return schema | {"required": ["tokens"]}


def _adapt_results_schema(schema: Json, seats: int, has_roles: bool) -> Json:
    fields = schema["properties"]
    del fields["roles"]
    if has_roles:
        fields["roles"] = {"type": "array", "items": {"type": "string", "minLength": 1}}
        schema["required"].append("roles")
    for field in fields.values():
        if field.get("type") == "array":
            field |= {"minItems": seats, "maxItems": seats}
    return schema


if __name__ == "__main__":
    for game in map(GAMES.__getitem__, BUNDLED_GAMES):
        get_template_path(game).write_text(render_template(game))
