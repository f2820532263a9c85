"""Formats each log record as one JSON object."""

import logging
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger import json


class JsonFormatter(json.JsonFormatter):
    """Keys in `extra` become fields. The output is ASCII, so it holds no terminal control sequences."""

    def __init__(self) -> None:
        super().__init__(rename_fields={"exc_info": "traceback"})

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        log_data["time"] = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        log_data["level"] = record.levelname.lower()
        super().add_fields(log_data, record, message_dict)
