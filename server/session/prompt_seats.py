"""Plays the seats that gave only a prompt, with the server's own access to a language model."""

import asyncio
import logging
import os
from collections.abc import Mapping

from cogmatch.clients.bots.llm.agent import Agent
from cogmatch.clients.bots.llm.client import ModelClient
from cogmatch.clients.bots.llm.prompts import OBJECTIVE_VARIABLE, read_text_variable
from cogmatch.clients.bots.llm.settings import read_settings
from cogmatch.clients.sdk import Pass
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games.models import JsonObject
from cogmatch.server.session.reference_seats import get_reference_seat
from cogmatch.server.session.session import MatchSession

log = logging.getLogger(__name__)


class PromptSeats:
    """One session's `prompt_agent`. It creates its client on first use, and closes it with the session."""

    def __init__(self, trusts_config: bool, environment: Mapping[str, str] = os.environ) -> None:
        """The config chooses the model and `max_output_tokens` only if `trusts_config`: its author pays."""
        self._trusts_config, self._environment = trusts_config, environment
        self._client: asyncio.Future[ModelClient | None] = asyncio.Future()
        self._objective = ""
        self._agents: dict[int, Agent] = {}
        self._order_tasks: dict[int, asyncio.Task[None]] = {}
        self._client_task: asyncio.Task[None] | None = None

    def __call__(self, session: MatchSession, slot: int, prompt: str) -> None:
        self._client_task = self._client_task or asyncio.create_task(self._manage_client(session))
        if previous_task := self._order_tasks.get(slot):
            previous_task.cancel()
        self._order_tasks[slot] = asyncio.create_task(
            self._submit_model_order(session, slot, session.match.turn, prompt)
        )

    async def wait_finished(self) -> None:
        """Wait until the session has closed and the token usage is logged."""
        if self._client_task:
            await self._client_task

    async def _manage_client(self, session: MatchSession) -> None:
        client = None
        try:
            self._objective = read_text_variable(self._environment, OBJECTIVE_VARIABLE)
            client = await asyncio.to_thread(self._create_client, session)  # Its import takes seconds.
        except InvalidInputError as error:
            log.warning(
                "Seats that gave only a prompt are played by %s: %s",
                session.match.config.game.fallback,
                error,
            )
        finally:
            self._client.set_result(client)
        try:
            await session.wait_closed()
        finally:
            for task in self._order_tasks.values():
                task.cancel()
            for slot, agent in sorted(self._agents.items()):
                log.info("Slot %d, %s", slot, agent.format_usage())
            await asyncio.gather(*self._order_tasks.values(), return_exceptions=True)
            if client:
                await client.close()

    def _create_client(self, session: MatchSession) -> ModelClient:
        hosting = session.match.config.hosting
        model, output_limit = (
            (hosting.model, hosting.max_output_tokens) if self._trusts_config else (None, None)
        )
        return ModelClient(self._environment, read_settings(self._environment, output_limit), model)

    async def _submit_model_order(self, session: MatchSession, slot: int, turn: int, prompt: str) -> None:
        match, order = session.match, None
        try:
            if (client := await asyncio.shield(self._client)) and _is_awaited(session, slot, turn):
                order = await self._request_order(client, session, slot, prompt)
        except Pass as reason:
            log.warning("Slot %d: turn %d: %s", slot, turn, reason.explanation)
        if _is_awaited(session, slot, turn):
            if order:
                match.submit_order(slot, turn, order, session.now(), source="llm")
            else:
                match.pass_turn(slot, turn)
            session.advance_match()

    async def _request_order(
        self, client: ModelClient, session: MatchSession, slot: int, prompt: str
    ) -> JsonObject:
        match = session.match
        if slot not in self._agents:
            self._agents[slot] = Agent(client, match.config.setup, slot, self._objective, is_server_side=True)
        return await self._agents[slot].choose_order(
            prompt, match.turn, match.state.view(slot), match.get_seconds_left(session.now())
        )


def _is_awaited(session: MatchSession, slot: int, turn: int) -> bool:
    """During a model call, the turn may close or the seat may change its registration."""
    match, registration = session.match, get_reference_seat(session, slot).registration
    is_open = session.close_status is None and match.is_open and match.turn == turn
    return (
        is_open and match.seats[slot].needs_order and bool(registration and registration.prompt is not None)
    )
