"""Reads the variables that control how a model is called, and how much it may spend."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cogmatch.protocol.errors import InvalidInputError, make_choice_error, prefix_errors, quote_value
from cogmatch.protocol.games.models import JsonObject
from cogmatch.protocol.match.transcript import Usage
from cogmatch.protocol.text.parsing import parse_json

DEFAULT_OUTPUT_TOKENS = 16_000
"""Reasoning counts against the limit, and only the tokens that a model generates are billed."""
OUTPUT_TOKENS_VARIABLE, EFFORT_VARIABLE = "COGMATCH_LLM_MAX_OUTPUT_TOKENS", "COGMATCH_LLM_EFFORT"
TOKEN_BUDGET_VARIABLE, COST_BUDGET_VARIABLE = "COGMATCH_LLM_BUDGET_TOKENS", "COGMATCH_LLM_BUDGET_USD"
PRICES_VARIABLE, EXTRA_BODY_VARIABLE = "COGMATCH_LLM_PRICES", "COGMATCH_LLM_EXTRA_BODY"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
RESERVED_FIELDS = frozenset(
    {"model", "messages", "system", "stream", "n", "temperature", "reasoning_effort"}
    | {"max_tokens", "max_completion_tokens", "response_format", "output_config"}
)


class Prices(NamedTuple):
    """In US dollars per million tokens."""

    input: float
    output: float
    cached: float

    def compute_cost(self, usage: Usage) -> float:
        uncached_tokens = usage.input_tokens - usage.cached_tokens
        input_cost = uncached_tokens * self.input + usage.cached_tokens * self.cached
        return (input_cost + usage.output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Budget:
    tokens: float = math.inf
    cost_usd: float = math.inf

    @property
    def is_limited(self) -> bool:
        return self != Budget()


@dataclass(frozen=True)
class Settings:
    max_output_tokens: int | None = None
    """None selects `DEFAULT_OUTPUT_TOKENS`."""
    temperature: float | None = None
    effort: str | None = None
    extra_body: JsonObject = field(default_factory=dict)
    prices: Prices | None = None
    budget: Budget = Budget()


def select_set_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the stripped values of `environment`. A blank variable counts as unset."""
    return {name: value.strip() for name, value in environment.items() if value.strip()}


def read_settings(
    environment: Mapping[str, str],
    max_output_tokens: int | None = None,
    temperature: float | None = None,
    effort: str | None = None,
) -> Settings:
    """The arguments take precedence over `environment`. InvalidInputError names the invalid variable."""
    variables = select_set_variables(environment)
    if (effort := (effort or variables.get(EFFORT_VARIABLE, "")).lower()) and effort not in EFFORTS:
        raise make_choice_error(EFFORT_VARIABLE, effort, EFFORTS)
    output_limit = max_output_tokens or _read_number(variables, OUTPUT_TOKENS_VARIABLE, 1, 999_999)
    if output_limit and not output_limit.is_integer():
        raise InvalidInputError(f"{OUTPUT_TOKENS_VARIABLE} should be an integer, not {output_limit}")
    return Settings(
        int(output_limit) if output_limit else None,
        _read_number(variables, "COGMATCH_LLM_TEMPERATURE", 0, 2) if temperature is None else temperature,
        effort or None,
        _parse_extra_body(variables.get(EXTRA_BODY_VARIABLE, "{}")),
        _parse_prices(variables[PRICES_VARIABLE]) if PRICES_VARIABLE in variables else None,
        read_budget(variables),
    )


def read_budget(environment: Mapping[str, str]) -> Budget:
    variables = select_set_variables(environment)
    limits = (
        _read_number(variables, name, 0, 10**12) for name in (TOKEN_BUDGET_VARIABLE, COST_BUDGET_VARIABLE)
    )
    return Budget(*(math.inf if limit is None else limit for limit in limits))


def _read_number(variables: Mapping[str, str], name: str, low: int, high: int) -> float | None:
    return _parse_number(variables[name], name, low, high) if name in variables else None


def _parse_number(text: str, name: str, low: int, high: int) -> float:
    with contextlib.suppress(ValueError):
        if low <= (number := float(text)) <= high:
            return number
    raise InvalidInputError(f"{name} should be a plain number from {low} to {high}, not {quote_value(text)}")


def _parse_prices(text: str) -> Prices:
    """The separator is `/`, because a comma could be a decimal mark."""
    if len(parts := text.split("/")) not in (2, 3):
        raise InvalidInputError(
            f"{PRICES_VARIABLE} should be INPUT/OUTPUT or INPUT/OUTPUT/CACHED, in US dollars per million "
            f"tokens, not {quote_value(text)}"
        )
    prices = [_parse_number(part, f"each of {PRICES_VARIABLE}", 0, 100_000) for part in parts]
    return Prices(*[*prices, prices[0]][:3])


def _parse_extra_body(text: str) -> JsonObject:
    with prefix_errors(EXTRA_BODY_VARIABLE):
        if not isinstance(fields := parse_json(text), dict):
            raise InvalidInputError("should be a JSON object")
        if reserved := sorted(fields.keys() & RESERVED_FIELDS):
            raise InvalidInputError(f"the bot sets {', '.join(reserved)} itself")
    return fields
