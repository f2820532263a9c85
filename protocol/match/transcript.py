"""The format of a language-model seat's private transcript: JSON Lines, a header and then a line per turn."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from cogmatch.protocol.text.parsing import FailFastList

TRANSCRIPT_FORMAT = "cogmatch.transcript"
TRANSCRIPT_VERSION = 1


class Usage(BaseModel):
    """The field names are also keys of `eval --json`."""

    replies: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that was read from the provider's cache."""
    output_tokens: int = 0
    reasoning_tokens: int = 0
    """The part of `output_tokens` that was spent on reasoning."""
    cost_usd: float | None = None
    """None if no reply had a known cost."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            **{
                name: getattr(other, name) if value is None else value + (getattr(other, name) or 0)
                for name, value in self
            }
        )

    def format_totals(self) -> str:
        details = [
            f"{self.cached_tokens} cached" if self.cached_tokens else "",
            f"{self.reasoning_tokens} reasoning" if self.reasoning_tokens else "",
            "" if self.cost_usd is None else f"${self.cost_usd:.4f}",
        ]
        totals = f"{self.input_tokens} input and {self.output_tokens} output tokens in {self.replies} replies"
        return f"{totals} ({', '.join(filter(None, details))})" if any(details) else totals


class Attempt(BaseModel):
    """One HTTP request to the model."""

    correction: str | None = None
    """The message that asked the model to correct its previous reply."""
    reasoning: str = ""
    reply: str | None = None
    """Without the reasoning. None if the request failed."""
    error: str | None = None
    """Why the attempt gave no order."""
    usage: Usage | None = None
    seconds: float = 0


class TranscriptTurn(BaseModel):
    turn: int
    system: str | None = None
    """The system prompt, or None if it is that of the previous line."""
    view: dict[str, Any]
    """The user message is this object as JSON."""
    attempts: FailFastList[Attempt] = []
    order: dict[str, Any] | None = None
    pass_reason: str | None = None


class TranscriptHeader(BaseModel):
    format: Literal["cogmatch.transcript"]
    version: int
    game: str
    slot: int
    provider: str
    model: str
    max_output_tokens: int
    temperature: float | None = None
    effort: str | None = None
    extra_body: dict[str, Any] = {}


class Transcript(TranscriptHeader):
    """A whole file, in memory."""

    turns: list[TranscriptTurn]
