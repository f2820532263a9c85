"""The error for an owner who has reached a limit on submissions or challenges."""

QUOTA_WINDOW_SECONDS = 3600


class QuotaError(Exception):
    def __init__(self, limit_description: str, retry_seconds: float) -> None:
        self.retry_seconds = int(retry_seconds) + 1
        super().__init__(f"over the limit of {limit_description}; try again in {self.retry_seconds} s")
