"""The `llm` bot, which is also the base class for a user's own."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from cogmatch.clients.bots.llm.agent import Agent
from cogmatch.clients.bots.llm.client import ModelClient
from cogmatch.clients.bots.llm.prompts import OBJECTIVE_VARIABLE, read_strategy, read_text_variable
from cogmatch.clients.bots.llm.settings import read_settings
from cogmatch.clients.sdk.bot import Turn


class LlmBot:
    """A subclass may set any of these attributes. Each that is None is read from the environment."""

    prompt: str | None = None
    objective: str | None = None
    model: str | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    effort: str | None = None

    def __init__(self) -> None:
        self._strategy = read_strategy(os.environ) if self.prompt is None else self.prompt
        self._objective = (
            read_text_variable(os.environ, OBJECTIVE_VARIABLE) if self.objective is None else self.objective
        )
        settings = read_settings(os.environ, self.max_output_tokens, self.temperature, self.effort)
        self._client = ModelClient(os.environ, settings, self.model)
        self._agent: Agent | None = None

    async def act(self, view: dict[str, Any], turn: Turn) -> dict[str, Any]:
        self._agent = self._agent or Agent(self._client, turn.setup, turn.setup["slot"], self._objective)
        return await self._agent.choose_order(self._strategy, turn.number, view, turn.seconds_left)

    async def finish(self, results: Mapping[str, Any]) -> None:
        if self._agent:
            print(self._agent.format_usage(), file=sys.stderr)  # Usage is shown at any log level.
        await self._client.close()
