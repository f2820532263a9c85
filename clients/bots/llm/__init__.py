"""A bot that requests each order from a language model."""

from cogmatch.clients.bots.llm.bot import LlmBot

__all__ = ["LlmBot"]
