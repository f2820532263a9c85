"""Gets one seat's orders from a model within each turn's deadline, or raises Pass with the cause."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import orjson

from cogmatch.clients.bots.llm.client import Conversation, ModelClient
from cogmatch.clients.bots.llm.errors import ModelCallError, RecoveryAction
from cogmatch.clients.bots.llm.order_schema import get_order_schema
from cogmatch.clients.bots.llm.prompts import format_rules, format_strategy
from cogmatch.clients.bots.llm.providers import COMPLETE_STOP_REASONS, TRUNCATED_STOP_REASONS, Reply
from cogmatch.clients.bots.llm.settings import EFFORT_VARIABLE, OUTPUT_TOKENS_VARIABLE
from cogmatch.clients.bots.llm.transcript_writer import TranscriptWriter
from cogmatch.clients.sdk.bot import Pass
from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.games.models import JsonObject
from cogmatch.protocol.match.transcript import TRANSCRIPT_VERSION, TranscriptHeader, TranscriptTurn, Usage

SLOT_HEADER = "X-Coworld-Player-Slot"
MAX_CALL_ATTEMPTS = 2
MAX_REJECTED_TURNS = 3
"""After this many consecutive turns whose requests the server rejected, the seat makes no more."""
DEADLINE_MARGIN_SECONDS = 1.0
"""The time for the order or the pass to reach the server. It is at most a tenth of the turn."""
MAX_TURN_SECONDS = 300.0
"""This applies even in a match with no order timeout."""


class Agent:
    def __init__(
        self,
        client: ModelClient,
        setup: Mapping[str, Any],
        slot: int,
        objective: str = "",
        is_server_side: bool = False,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
    ) -> None:
        """If `is_server_side`, each request tells the sidecar to charge `slot`."""
        self._client, self._objective, self._now, self._sleep = client, objective, clock, sleep
        self._alias, self._schema = setup["aliases"][slot], get_order_schema(setup["game"])
        identity = f"You are {self._alias}, in slot {slot}."
        self._rules = "\n\n".join([format_rules(setup, objective), self._schema.instructions, identity])
        self._headers = {SLOT_HEADER: str(slot)} if is_server_side and client.endpoint.is_sidecar else {}
        self._transcript = _create_transcript(client, setup["game"], slot)
        self._notes: str | None = None
        self._fatal_error: ModelCallError | None = None
        self._next_call_at = 0.0
        self._turn_count = self._order_count = self._rejected_turn_count = 0
        self._usage = Usage()

    async def choose_order(
        self, strategy: str, turn_number: int, view: JsonObject, seconds_left: float
    ) -> JsonObject:
        """Return a valid order, or raise Pass."""
        self._turn_count += 1
        # The game clears a seat's notes whenever the fallback plays, so the agent's copy takes precedence.
        notes = view.get("notes") if self._notes is None else self._notes
        notes_field = {} if notes is None else {"notes": notes}
        system = self._rules + format_strategy(strategy, self._objective)
        record = TranscriptTurn(turn=turn_number, system=system, view=view | notes_field)
        timeout = min(seconds_left - min(DEADLINE_MARGIN_SECONDS, seconds_left / 10), MAX_TURN_SECONDS)
        messages = [{"role": "user", "content": orjson.dumps(record.view).decode()}]
        conversation = Conversation(
            system, messages, self._headers, self._schema.json_schema, timeout, record.attempts
        )
        try:
            record.order = order = notes_field | await self._request_order(conversation)
        except Pass as reason:
            record.pass_reason = str(reason)
            raise
        finally:
            self._usage = sum((each.usage for each in record.attempts if each.usage), self._usage)
            if self._transcript:
                self._transcript.append_turn(record)
        self._notes = order.get("notes")
        self._order_count += 1
        return order

    def format_usage(self) -> str:
        return (
            f"{self._alias}: {self._client.endpoint.model} chose {self._order_count} of {self._turn_count} "
            f"orders, using {self._usage.format_totals()}"
            + (f"; transcript: {self._transcript.path}" if self._transcript else "")
        )

    async def _request_order(self, conversation: Conversation) -> JsonObject:
        """If the reply is invalid, send the model the error, once."""
        if conversation.timeout <= 0:
            raise Pass("no time was left to call the model")
        deadline = self._now() + conversation.timeout
        try:
            async with asyncio.timeout(conversation.timeout):
                reply = await self._call_with_retry(conversation, deadline)
                try:
                    return self._parse_reply(reply, conversation)
                except InvalidInputError as error:
                    correction = f"That was rejected: {error}. Reply with only the corrected JSON object."
                conversation.messages += [
                    {"role": "assistant", "content": reply.text.strip() or "(nothing)"},
                    {"role": "user", "content": correction},
                ]
                return self._parse_reply(await self._call_with_retry(conversation, deadline), conversation)
        except InvalidInputError as error:
            raise Pass(f"the model gave no valid order ({error})") from None
        except TimeoutError:
            raise Pass(f"the model gave no order in {conversation.timeout:.1f} s") from None

    async def _call_with_retry(self, conversation: Conversation, deadline: float) -> Reply:
        cause = ""
        for _ in range(MAX_CALL_ATTEMPTS):
            await self._wait_until_allowed(deadline, cause)
            try:
                reply = await self._client.request_reply(conversation)
            except ModelCallError as error:
                cause = str(error)
                self._handle_error(error)
            else:
                self._rejected_turn_count = 0
                return reply
        raise Pass(cause)

    async def _wait_until_allowed(self, deadline: float, cause: str) -> None:
        """A server's `Retry-After` also applies to the first request of a later turn."""
        if (delay := self._next_call_at - self._now()) > 0:
            if self._next_call_at >= deadline:
                message = f"the next call must wait {delay:.1f} s, which is past the deadline"
                raise Pass(f"{cause}; {message}" if cause else message)
            await self._sleep(delay)
        if error := self._client.fatal_error or self._fatal_error:
            raise Pass(f"calls have stopped: {error}")

    def _handle_error(self, error: ModelCallError) -> None:
        """Schedule a retry, or raise Pass."""
        match error.action:
            case RecoveryAction.RETRY:
                self._next_call_at = self._now() + error.retry_delay
                return
            case RecoveryAction.PASS_TURN:
                raise Pass(str(error))
            case RecoveryAction.CHANGE_REQUEST:
                self._rejected_turn_count += 1
                if self._rejected_turn_count < MAX_REJECTED_TURNS:
                    raise Pass(str(error))
            case RecoveryAction.STOP_ALL_SEATS:
                self._client.fatal_error = error
        self._fatal_error = error
        raise Pass(f"calls have stopped: {error}")

    def _parse_reply(self, reply: Reply, conversation: Conversation) -> JsonObject:
        """Raises InvalidInputError if the model can correct the reply, and otherwise Pass."""
        try:
            if reply.stop_reason in TRUNCATED_STOP_REASONS:  # A second request would be truncated too.
                raise Pass(
                    f"the reply was truncated, at a limit of {self._client.max_output_tokens} tokens or the "
                    f"model's context window: raise {OUTPUT_TOKENS_VARIABLE}, or lower {EFFORT_VARIABLE}"
                )
            if reply.stop_reason not in COMPLETE_STOP_REASONS:
                raise InvalidInputError(f"its stop reason is {quote_value(reply.stop_reason)}")
            return self._schema.parse_order(reply.text)
        except (Pass, InvalidInputError) as error:
            conversation.attempts[-1].error = str(error)
            raise


def _create_transcript(client: ModelClient, game: str, slot: int) -> TranscriptWriter | None:
    if client.transcript_directory is None:
        return None
    header = TranscriptHeader(
        format="cogmatch.transcript",
        version=TRANSCRIPT_VERSION,
        game=game,
        slot=slot,
        provider=client.endpoint.provider,
        model=client.endpoint.model,
        max_output_tokens=client.max_output_tokens,
        temperature=client.settings.temperature,
        effort=client.settings.effort,
        extra_body=client.settings.extra_body,
    )
    return TranscriptWriter(client.transcript_directory, header)
