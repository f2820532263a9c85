"""Connects a match to WebSockets and a clock, on asyncio. `host`, `play` and the arena all use it."""
