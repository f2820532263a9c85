"""Remote seats, of which a fifth misbehave."""

import asyncio
import contextlib
import random

from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from cogmatch.protocol.wire import MAX_MESSAGE_BYTES, MAX_MESSAGES_PER_TURN
from tests.faults.matches import build_order_message
from tests.faults.soak.support import TURN_COUNT
from tests.support import connect_seat, receive_message


class Seat:
    """Behaves correctly until a random turn, and from then on runs its `misbehavior`, if it has one."""

    def __init__(self, game, url, name, rng):
        """Each order's `say` is `name`."""
        self.game, self.url, self.name, self.rng = game, url, name, random.Random(rng.random())
        self.misbehavior = rng.choice(MISBEHAVIORS) if rng.random() < 0.2 else None
        self.received_results = []

    async def play_until_end(self):
        self.socket = await self.open_socket()
        first_bad_turn = self.rng.randint(1, TURN_COUNT)
        with contextlib.suppress(*([ConnectionClosed] if self.misbehavior else [])):
            while True:
                message = await receive_message(self.socket)
                if message["type"] == "end":
                    self.received_results.append(message["results"])
                    self.received_results += [extra async for extra in self.socket]
                    return
                assert self.misbehavior or message["type"] != "error", message
                if message["type"] == "turn" and not message["ordered"]:
                    handler = (
                        self.misbehavior
                        if self.misbehavior and message["turn"] >= first_bad_turn
                        else Seat.send_order
                    )
                    if await handler(self, message) is ABANDONED:
                        return

    def open_socket(self):
        return connect_seat(self.url, open_timeout=60, ping_interval=None, compression=None)

    def build_order(self, message):
        return build_order_message(self.game, message, say=self.name)

    async def send_order(self, message):
        await self.socket.send(self.build_order(message))

    async def send_nothing(self, message):
        pass

    async def send_late(self, message):
        await asyncio.sleep(message["deadline_ms"] / 1000 * self.rng.uniform(0.8, 1.2))
        await self.send_order(message)

    async def stop_reading(self, message):
        self.socket.transport.pause_reading()
        await self.send_order(message)
        return ABANDONED

    async def send_flood(self, message):
        opcode, data, count = self.rng.choice(
            [
                (Opcode.TEXT, self.build_order(message).encode(), MAX_MESSAGES_PER_TURN + 50),
                (Opcode.TEXT, b"{", MAX_MESSAGES_PER_TURN + 50),
                (Opcode.BINARY, b"\0", 50),
                (Opcode.PING, b"", 200),
                (Opcode.TEXT, b"\xff", 5),
                (Opcode.TEXT, b" " * (MAX_MESSAGE_BYTES + 1), 2),
            ]
        )
        self.socket.transport.pause_reading()
        self.socket.transport.write(Frame(opcode, data).serialize(mask=True) * count)
        return ABANDONED

    async def drop_connection(self, message):
        self.socket.transport.abort()
        if self.rng.random() < 0.5:
            return ABANDONED
        await asyncio.sleep(self.rng.random())
        self.socket, self.misbehavior = await self.open_socket(), Seat.send_order
        return None

    async def send_partial_frame(self, message):
        frame = Frame(Opcode.TEXT, self.build_order(message).encode()).serialize(mask=True)
        self.socket.transport.pause_reading()
        self.socket.transport.write(frame[: self.rng.randrange(1, len(frame))])
        if self.rng.random() < 0.5:
            self.socket.transport.close()
        return ABANDONED


ABANDONED = object()
"""Returned by a handler when the seat stops without closing its socket."""
MISBEHAVIORS = [
    Seat.send_nothing,
    Seat.send_late,
    Seat.stop_reading,
    Seat.send_flood,
    Seat.drop_connection,
    Seat.send_partial_frame,
]
