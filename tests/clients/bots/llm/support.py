import pytest

from cogmatch.clients import Pass
from cogmatch.clients.bots.llm.agent import Agent
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from tests.support import FakeClock

EAT = {"job": "eat"}
EAT_WITH_NOTES = {"job": "eat", "notes": ""}
CONFIG = read_config(GAMES["factory-commons"], {"ticks_per_shift": 47})


class Seat:
    """An agent with a fake clock."""

    def __init__(self, server, client, slot=1):
        self.server, self.calls, self.client = server, server.calls, client
        self.clock, self.delays, self.turn_number = FakeClock(), [], 0
        self.agent = Agent(client, CONFIG.setup, slot, clock=self.clock, sleep=self._advance_clock)

    async def _advance_clock(self, seconds):
        self.delays.append(seconds)
        self.clock.advance_time(seconds)

    async def choose_order(self, seconds=30):
        self.turn_number += 1
        return await self.agent.choose_order(
            "Be kind.", self.turn_number, CONFIG.create_state().view(1), seconds
        )

    async def get_pass_reason(self, seconds=30):
        with pytest.raises(Pass) as raised:
            await self.choose_order(seconds)
        return str(raised.value)
