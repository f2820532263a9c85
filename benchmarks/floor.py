"""The transport floor: FastAPI on uvicorn, which sends the bytes of a match and plays no game."""

import asyncio
import gc
import socket

import orjson
import uvicorn
from fastapi import FastAPI, WebSocket

from benchmarks.workload import SEATS, TURNS
from cogmatch.server.transport.uvicorn_http import raise_descriptor_limit

BYTES_PER_TURN = {"factory-commons": 8_000, "fruit-market": 18_000}
"""The size of a view and 60 frames in which nothing is hidden."""

app = FastAPI()
barriers: dict[int, asyncio.Barrier] = {}


@app.websocket("/{game}")
async def serve_seat(websocket: WebSocket, game: str) -> None:
    await exchange_turns(websocket, game, None)


@app.websocket("/{game}/{match_id}")
async def serve_synchronized_seat(websocket: WebSocket, game: str, match_id: int) -> None:
    """Each turn waits for all the seats of `match_id`, so that its latency can be measured."""
    await exchange_turns(websocket, game, barriers.setdefault(match_id, asyncio.Barrier(SEATS[game])))


async def exchange_turns(websocket: WebSocket, game: str, barrier: asyncio.Barrier | None) -> None:
    padding = "0" * BYTES_PER_TURN[game]
    await websocket.accept("cogmatch.v1")
    for turn in range(1, TURNS[game] + 1):
        if barrier:
            await barrier.wait()
        await websocket.send_text(f'{{"type":"turn","turn":{turn},"view":"{padding}"}}')
        orjson.loads(await websocket.receive_text())
    await websocket.send_text(f'{{"type":"end","view":"{padding}"}}')
    await websocket.close()


if __name__ == "__main__":
    raise_descriptor_limit()
    gc.set_threshold(700, 10, 1_000_000)  # A full collection would dominate the tail of the latency.
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, ws="websockets-sansio", ws_per_message_deflate=False, log_level="error")
    uvicorn.Server(config).run([listener])
