"""The turns that are ready to be played, across all of a node's matches."""

import asyncio
from collections import deque
from collections.abc import Callable


class TurnQueue:
    """Plays one turn in each iteration of the event loop, in order of arrival.

    If an iteration played every ready turn, the turns that are already stored would wait for it. They would
    then be published together, their next orders would arrive together, and the bursts would keep growing.
    """

    def __init__(self) -> None:
        self._callbacks: deque[Callable[[], None]] = deque()

    def add_turn(self, play_turn: Callable[[], None]) -> None:
        if not self._callbacks:
            asyncio.get_running_loop().call_soon(self._play_next_turn)
        self._callbacks.append(play_turn)

    def _play_next_turn(self) -> None:
        play_turn = self._callbacks.popleft()
        if self._callbacks:
            asyncio.get_running_loop().call_soon(self._play_next_turn)
        play_turn()
