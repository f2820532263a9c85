"""Classifies the failure of a request to a model by the action that recovers from it."""

import contextlib
import math
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

QUOTA_MARKERS = ("insufficient_quota", "spend_limit", "credit balance", "usage limits")
"""These errors share their HTTP status with others, so only the body or a header identifies them."""
DEFAULT_RETRY_DELAY_SECONDS = 0.5


class RecoveryAction(Enum):
    RETRY = auto()
    CHANGE_REQUEST = auto()
    """The server rejected the request's content, possibly its schema."""
    PASS_TURN = auto()
    STOP_SEAT = auto()
    """A quota or a budget is exhausted. The sidecar has a budget per seat."""
    STOP_ALL_SEATS = auto()


class ModelCallError(Exception):
    """The message is one line, and contains no key."""

    def __init__(
        self,
        message: str,
        action: RecoveryAction = RecoveryAction.RETRY,
        retry_delay: float = DEFAULT_RETRY_DELAY_SECONDS,
        body: str = "",
    ) -> None:
        """`body` is the start of the HTTP response. It is not redacted, so it must not be shown."""
        super().__init__(message)
        self.action, self.retry_delay, self.body = action, retry_delay, body


def classify_http_error(status: int, headers: Mapping[str, str], body: str, message: str) -> ModelCallError:
    details = f"{headers.get('x-softmax-llm-error-category')} {body}"
    if status in (401, 403) or 300 <= status < 400:
        return ModelCallError(message, RecoveryAction.STOP_ALL_SEATS)
    if status in (404, 405, 410) or (status == 400 and "model_not_found" in body):
        return ModelCallError(f"{message} (check the model name and the URL)", RecoveryAction.STOP_ALL_SEATS)
    if status == 402 or (status in (400, 429) and any(marker in details for marker in QUOTA_MARKERS)):
        return ModelCallError(f"the budget is spent ({message})", RecoveryAction.STOP_SEAT)
    if status in (408, 409, 429) or (status >= 500 and "response_format" not in body and status != 501):
        if status != 429 and headers.get("x-should-retry") == "false":  # It may have been billed.
            return ModelCallError(message, RecoveryAction.PASS_TURN)
        return ModelCallError(message, RecoveryAction.RETRY, _parse_retry_delay(headers))
    return ModelCallError(message, RecoveryAction.CHANGE_REQUEST, body=body)


def _parse_retry_delay(headers: Mapping[str, str]) -> float:
    for name, unit_seconds in ("retry-after-ms", 0.001), ("retry-after", 1):
        with contextlib.suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit_seconds) < math.inf:
                return seconds
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return DEFAULT_RETRY_DELAY_SECONDS
