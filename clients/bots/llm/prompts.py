"""Builds the text that describes a match to a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.games.models import WIN_CONDITION
from cogmatch.protocol.text.parsing import MIB, decode_text, read_bytes

DEFAULT_STRATEGY = "Score as much as you can over the whole match."
OBJECTIVE_VARIABLE = "COGMATCH_LLM_OBJECTIVE"


def format_rules(setup: Mapping[str, Any], objective: str = "") -> str:
    """Return the rules with the numbers of `setup`. An `objective` replaces their `WIN_CONDITION`."""
    topics = MODELS[setup["game"]].describe_rules(GAMES[setup["game"]].rules(**setup["rules"]))
    if objective:
        topics = {topic: text.replace(f" {WIN_CONDITION}", "") for topic, text in topics.items()}
        topics["objective"] = objective
    return "\n".join(f"{topic}: {text}" for topic, text in topics.items())


def format_strategy(strategy: str, objective: str) -> str:
    """`DEFAULT_STRATEGY` states an objective too, so it applies only if there is no `objective`."""
    return f" Your strategy:\n{strategy or DEFAULT_STRATEGY}" if strategy or not objective else ""


def read_strategy(environment: Mapping[str, str]) -> str:
    prompt, path = (environment.get(name, "").strip() for name in ("PLAYER_PROMPT", "PLAYER_PROMPT_FILE"))
    if prompt and path:
        raise InvalidInputError("PLAYER_PROMPT and PLAYER_PROMPT_FILE are both set; unset one")
    if not path:
        return read_text_variable(environment, "PLAYER_PROMPT")
    with prefix_errors(f"PLAYER_PROMPT_FILE: {path}"):
        return _decode_prompt(read_bytes(Path(path).expanduser(), MIB))


def read_text_variable(environment: Mapping[str, str], name: str) -> str:
    with prefix_errors(name):  # A variable can hold bytes that are not valid UTF-8.
        return _decode_prompt(environment.get(name, "").encode(errors="surrogateescape"))


def _decode_prompt(data: bytes) -> str:
    return "\n".join(decode_text(data).strip().splitlines())
