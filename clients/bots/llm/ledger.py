"""Accounts for usage and enforces the budget, in a SQLite file that all of a command's processes share.

A request first reserves the most that it can consume. Its reply replaces that with the actual usage.
"""

import asyncio
import contextlib
import functools
import math
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from cogmatch.clients.bots.llm.errors import ModelCallError, RecoveryAction
from cogmatch.clients.bots.llm.settings import (
    COST_BUDGET_VARIABLE,
    PRICES_VARIABLE,
    TOKEN_BUDGET_VARIABLE,
    Budget,
)
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.transcript import Usage

LEDGER_VARIABLE, ACCOUNT_VARIABLE = "COGMATCH_LLM_LEDGER", "COGMATCH_LLM_ACCOUNT"
"""A command sets these for its child processes."""
POLL_SECONDS, LOCK_TIMEOUT_SECONDS = 0.05, 30


class Reservation(NamedTuple):
    tokens: float
    cost_usd: float
    expires_at: float
    """After this Unix time, the request counts as billed in full: it timed out, or its process died."""


class LedgerState(BaseModel):
    accounts: dict[str, Usage] = {}
    charged_tokens: float = 0
    charged_usd: float = 0
    largest_cost_usd: float | None = None
    reservations: list[Reservation] = []
    exhaustion_cause: str | None = None
    """Set when a request is first denied."""

    def charge_expired(self, now: float) -> None:
        for reservation in [each for each in self.reservations if each.expires_at <= now]:
            self.reservations.remove(reservation)
            self.charged_tokens += reservation.tokens
            self.charged_usd += reservation.cost_usd


@dataclass(frozen=True)
class Ledger:
    path: Path
    budget: Budget = field(default_factory=Budget)
    account: str = ""

    @classmethod
    def find_shared(cls, environment: Mapping[str, str], budget: Budget) -> Self | None:
        """Return the command's ledger, or else this process's own if there is a `budget` to enforce."""
        if path := environment.get(LEDGER_VARIABLE):
            return cls(Path(path), budget, environment.get(ACCOUNT_VARIABLE, ""))
        return cls(Path(_get_process_directory().name, "ledger.db"), budget) if budget.is_limited else None

    def read_state(self) -> LedgerState:
        if not self.path.exists():
            return LedgerState()
        with self._update_state() as state:
            return state

    async def reserve_usage(self, tokens: int, cost_usd: float | None, timeout: float) -> Reservation:
        """Wait while pending requests hold the remaining budget. Raises ModelCallError if it is exhausted."""
        expires_at = time.time() + timeout
        while True:
            with self._update_state() as state:
                reservation = self._try_reserve(state, tokens, cost_usd, expires_at)
            if state.exhaustion_cause:
                raise ModelCallError(state.exhaustion_cause, RecoveryAction.STOP_ALL_SEATS)
            if reservation:
                return reservation
            await asyncio.sleep(POLL_SECONDS)

    def settle_reservation(self, reservation: Reservation, usage: Usage | None) -> None:
        """`usage` is None for a failed request. What a reply does not report is charged as reserved."""
        with self._update_state() as state:
            if reservation in state.reservations:
                state.reservations.remove(reservation)
            else:  # It was charged on expiry.
                state.charged_tokens -= reservation.tokens
                state.charged_usd -= reservation.cost_usd
            if usage is None:
                return
            state.accounts[self.account] = state.accounts.get(self.account, Usage()) + usage
            state.charged_tokens += usage.input_tokens + usage.output_tokens or reservation.tokens
            state.charged_usd += reservation.cost_usd if usage.cost_usd is None else usage.cost_usd
            if usage.cost_usd is not None:
                state.largest_cost_usd = max(state.largest_cost_usd or 0, usage.cost_usd)

    def _try_reserve(
        self, state: LedgerState, tokens: int, cost_usd: float | None, expires_at: float
    ) -> Reservation | None:
        state.charge_expired(time.time())
        tokens_left = self.budget.tokens - state.charged_tokens
        usd_left = self.budget.cost_usd - state.charged_usd
        if cost_usd is None:
            cost_usd = state.largest_cost_usd
        is_cost_unknown = cost_usd is None
        if cost_usd is None:  # Reserving all that is left allows one request at a time until a cost is known.
            cost_usd = usd_left if math.isfinite(usd_left) else 0
        if tokens > tokens_left:
            state.exhaustion_cause = (
                f"{TOKEN_BUDGET_VARIABLE} is reached: {max(0, tokens_left):.0f} of {self.budget.tokens:.0f} "
                f"tokens are left, and the next call can use {tokens}"
            )
        elif is_cost_unknown and usd_left <= 0 < self.budget.cost_usd:
            state.exhaustion_cause = (
                f"{COST_BUDGET_VARIABLE} cannot be enforced, since the server reported no cost: "
                f"set {PRICES_VARIABLE}"
            )
        elif cost_usd > usd_left or usd_left <= 0:
            state.exhaustion_cause = (
                f"{COST_BUDGET_VARIABLE} is reached: ${max(0, usd_left):.4f} of ${self.budget.cost_usd:g} "
                f"is left, and the next call can cost ${cost_usd:.4f}"
            )
        pending = [*state.reservations, Reservation(tokens, cost_usd, expires_at)]
        if (
            state.exhaustion_cause
            or sum(each.tokens for each in pending) > tokens_left
            or sum(each.cost_usd for each in pending) > usd_left
        ):
            return None
        state.reservations = pending
        return pending[-1]

    @contextlib.contextmanager
    def _update_state(self) -> Iterator[LedgerState]:
        """Lock the file for the length of the block. The file is temporary, so it is never synced."""
        with contextlib.closing(
            sqlite3.connect(self.path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True)
        ) as database:
            database.executescript(
                "PRAGMA synchronous = OFF; BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS ledger (state)"
            )
            row = database.execute("DELETE FROM ledger RETURNING state").fetchall()
            state = LedgerState.model_validate_json(row[0][0]) if row else LedgerState()
            yield state
            database.execute("INSERT INTO ledger VALUES (?)", [state.model_dump_json()])
            database.execute("COMMIT")


@contextlib.contextmanager
def share_ledger(environment: MutableMapping[str, str]) -> Iterator[Ledger]:
    """Name a temporary ledger in `environment`, for the block's child processes, unless it names one."""
    if path := environment.get(LEDGER_VARIABLE):
        yield Ledger(Path(path))
        return
    with tempfile.TemporaryDirectory(prefix="cogmatch-", ignore_cleanup_errors=True) as directory:
        environment[LEDGER_VARIABLE] = path = f"{directory}/ledger.db"
        try:
            yield Ledger(Path(path))
        finally:
            environment.pop(LEDGER_VARIABLE, None)


def verify_budget(environment: Mapping[str, str]) -> None:
    """Raise InvalidInputError if the command's ledger has denied a request."""
    path = environment.get(LEDGER_VARIABLE)
    if path and (cause := Ledger(Path(path)).read_state().exhaustion_cause):
        raise InvalidInputError(f"{cause}; run the command again to continue with a new budget")


@functools.cache
def _get_process_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="cogmatch-")
