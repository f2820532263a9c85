"""One match's access to a model. It meters each request, and adapts to what the server rejects."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import orjson

from cogmatch.clients.bots.llm.endpoint import find_endpoint
from cogmatch.clients.bots.llm.errors import ModelCallError, RecoveryAction
from cogmatch.clients.bots.llm.ledger import Ledger
from cogmatch.clients.bots.llm.providers import Reply, Request, create_provider
from cogmatch.clients.bots.llm.settings import DEFAULT_OUTPUT_TOKENS, OUTPUT_TOKENS_VARIABLE, Settings
from cogmatch.clients.bots.llm.transcript_writer import prepare_transcript_directory
from cogmatch.protocol.games.models import JsonObject
from cogmatch.protocol.match.transcript import Attempt, Usage

log = logging.getLogger("cogmatch.llm")

REDUCED_OUTPUT_TOKENS = 1000
"""For a server that rejects `DEFAULT_OUTPUT_TOKENS`."""
SCHEMA_PARAMETERS = ("response_format", "json_schema", "output_config.format")


@dataclass
class Conversation:
    """One turn's messages, and the requests that it has made."""

    system: str
    messages: list[dict[str, str]]
    headers: dict[str, str]
    schema: JsonObject
    timeout: float
    attempts: list[Attempt]


class ModelClient:
    def __init__(self, environment: Mapping[str, str], settings: Settings, model: str | None = None) -> None:
        """Raises InvalidInputError if `environment` does not configure an endpoint."""
        self.endpoint, self.settings = find_endpoint(environment, model), settings
        self.transcript_directory: Path | None = prepare_transcript_directory(environment)
        self.max_output_tokens = settings.max_output_tokens or DEFAULT_OUTPUT_TOKENS
        self.fatal_error: ModelCallError | None = None
        """Once this is set, no seat makes another request."""
        self._ledger = Ledger.find_shared(environment, settings.budget)
        self._provider = create_provider(self.endpoint, settings)
        self._sends_schema = True
        self._suspects_schema = False
        """Whether the last request with a schema was rejected, and then accepted without it."""

    async def request_reply(self, conversation: Conversation) -> Reply:
        """Raises ModelCallError. After a rejection, it tries a lower default limit or no schema."""
        limit, has_schema, was_suspected = self.max_output_tokens, self._sends_schema, self._suspects_schema
        try:
            reply = await self._send_request(conversation, has_schema)
        except ModelCallError as error:
            if error.action is not RecoveryAction.CHANGE_REQUEST:
                raise
            if limit == DEFAULT_OUTPUT_TOKENS != self.settings.max_output_tokens and _names_limit(error):
                self._reduce_output_limit(error)
                return await self.request_reply(conversation)
            if not has_schema:
                raise
            reply = await self._send_request(conversation, has_schema=False)
            # One rejection that does not name the schema may have had an unrelated, transient cause.
            if self._sends_schema and (
                was_suspected or any(name in error.body for name in SCHEMA_PARAMETERS)
            ):
                self._sends_schema = False
                log.warning("%s rejects schemas, so plain JSON is requested (%s)", self.endpoint.model, error)
            self._suspects_schema = True
        else:
            self._suspects_schema = False
        return reply

    async def close(self) -> None:
        await self._provider.close()

    def _reduce_output_limit(self, error: ModelCallError) -> None:
        if self.max_output_tokens != REDUCED_OUTPUT_TOKENS:
            self.max_output_tokens = REDUCED_OUTPUT_TOKENS
            message = "replies are limited to %d tokens unless %s is set (%s)"
            log.warning(message, REDUCED_OUTPUT_TOKENS, OUTPUT_TOKENS_VARIABLE, error)

    async def _send_request(self, conversation: Conversation, has_schema: bool) -> Reply:
        """If this is cancelled, its reservation stays charged, since the provider may still bill it."""
        messages, schema = conversation.messages, conversation.schema if has_schema else None
        request = Request(conversation.system, messages, conversation.headers, schema, self.max_output_tokens)
        ledger, reservation = self._ledger, None
        if ledger:
            # A token has at least one byte.
            bound = Usage(input_tokens=len(orjson.dumps(request)), output_tokens=request.max_output_tokens)
            reservation = await ledger.reserve_usage(
                bound.input_tokens + bound.output_tokens, self._compute_cost(bound), conversation.timeout
            )
        attempt = Attempt(correction=messages[-1]["content"] if len(messages) > 1 else None)
        attempt.error = "the request was cancelled before its reply arrived"
        conversation.attempts.append(attempt)
        started_at = time.monotonic()
        try:
            reply = await self._provider.send_request(request)
        except ModelCallError as error:
            attempt.error = str(error)
            if ledger and reservation:
                ledger.settle_reservation(reservation, None)
            raise
        finally:
            attempt.seconds = round(time.monotonic() - started_at, 3)
        if reply.usage.cost_usd is None and reply.usage.input_tokens:
            usage = reply.usage.model_copy(update={"cost_usd": self._compute_cost(reply.usage)})
            reply = replace(reply, usage=usage)
        attempt.reasoning, attempt.reply = reply.reasoning, reply.text
        attempt.usage, attempt.error = reply.usage, None
        if ledger and reservation:
            ledger.settle_reservation(reservation, reply.usage)
        return reply

    def _compute_cost(self, usage: Usage) -> float | None:
        return self.settings.prices.compute_cost(usage) if self.settings.prices else None


def _names_limit(error: ModelCallError) -> bool:
    return any(name in error.body for name in ("max_tokens", "max_completion_tokens", "context length"))
