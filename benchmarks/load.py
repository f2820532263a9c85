"""The load generator: seats that answer with random orders. It reads only the first bytes of a message."""

import asyncio
import random
import re
import time
from dataclasses import dataclass, field
from functools import cache

import orjson
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.workload import generate_order

NATIVE_TURN = re.compile(rb'\{"type":"turn","turn":(\d+)')
REFERENCE = {  # By game: the pattern of a request for an order, and the template of the reply.
    "factory-commons": (
        re.compile(rb'\{"type":"observation","shift":(\d+)'),
        b'{"type":"action","shift":%s,"action":%s}',
    ),
    "fruit-market": (
        re.compile(rb'\{"type":"state".{0,99}?"round":(\d+)'),
        b'{"type":"order","round":%s,"order":%s}',
    ),
}
NATIVE = NATIVE_TURN, b'{"type":"order","turn":%s,"order":%s}'


@cache
def _build_order_pool(game: str) -> list[bytes]:
    return [orjson.dumps(generate_order(game)) for _ in range(2000)]


def open_socket(url: str, native: bool = True) -> connect:
    subprotocols = ["cogmatch.v1"] if native else None
    return connect(
        url,
        subprotocols=subprotocols,
        compression=None,
        proxy=None,
        max_size=None,
        ping_interval=None,
        open_timeout=120,
    )


@dataclass
class MatchClient:
    """Plays all the seats of one match."""

    game: str
    urls: list[str]
    native: bool = True
    delay_seconds: float = 0
    latencies_ms: list[float] = field(default_factory=list)
    """From sending each turn's last order to receiving the next turn's first message."""
    fallback_count: int = 0
    _sockets: list[ClientConnection] = field(default_factory=list)
    _last_order_at: float = 0
    _turn: bytes = b""

    async def connect_seats(self, seat_count: int | None = None) -> None:
        for url in self.urls[len(self._sockets) : seat_count]:
            self._sockets.append(await open_socket(url, self.native))

    async def play_match(self) -> None:
        await self.connect_seats()
        await asyncio.gather(*map(self._play_seat, self._sockets))

    async def _play_seat(self, socket: ClientConnection) -> None:
        request_pattern, reply_template = NATIVE if self.native else REFERENCE[self.game]
        if not self.native:
            await socket.send('{"type":"register","control":"external"}')
        while not (message := await socket.recv(decode=False)).startswith(
            (b'{"type":"end"', b'{"type":"final"')
        ):
            if (request := request_pattern.match(message)) and b'"done":true' not in message[:200]:
                self._record_latency(request[1])
                if self.delay_seconds:
                    await asyncio.sleep(self.delay_seconds)
                self._last_order_at = time.perf_counter()
                await socket.send(
                    reply_template % (request[1], random.choice(_build_order_pool(self.game))), text=True
                )
        if counts := re.search(rb'"fallbacks":(\[.*?\])', message):
            self.fallback_count = sum(orjson.loads(counts[1]))
        await socket.close()

    def _record_latency(self, turn: bytes) -> None:
        if turn != self._turn and self._last_order_at:
            self.latencies_ms.append((time.perf_counter() - self._last_order_at) * 1000)
        self._turn = turn


async def watch_match(url: str) -> None:
    async with open_socket(url) as socket:
        while not (await socket.recv(decode=False)).startswith(b'{"type":"finished"'):
            pass
