"""Parses and formats text. This module bounds the length of free text, and makes it safe to print."""

import re

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: object) -> str:
    return CONTROL_CHARACTERS.sub("\ufffd", str(text))


def truncate_text(text: str, limit: int) -> str:
    """Strip `text`, and truncate it with an ellipsis if it exceeds `limit` characters."""
    text = text.strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def truncate_line(text: str, limit: int) -> str:
    return truncate_text(text.replace("\r", " ").replace("\n", " "), limit) if text else text
