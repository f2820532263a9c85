"""Decodes Fruit Market seat frames into named tuples. mypyc compiles this module."""

from typing import Any, Final, NamedTuple, final

from mypy_extensions import i64

from cogmatch.engine.fruit_market.board import TREE_COUNT
from cogmatch.engine.fruit_market.shapes import Fruit, StandingOffer

FRUITS: Final[list[Fruit]] = ["apple", "banana"]
_OFFER_OFFSET: Final = 8
_TREES_OFFSET: Final = 12
_NEIGHBOURS_OFFSET: Final = 13
_NEIGHBOUR_WIDTH: Final = 7
_QUANTITY_COUNT: Final = 16
"""Above the highest `offer_max`."""
_create_tuple: Final[Any] = tuple.__new__
"""(class, fields) -> a named tuple, in a third of the time that the class's constructor takes."""


class You(NamedTuple):
    x: int
    y: int
    apples: int
    bananas: int
    hunger: int
    stamina: int
    score: int
    exhausted: bool
    traded_this_round: bool
    offer: StandingOffer | None


class Neighbour(NamedTuple):
    slot: int
    x: int
    y: int
    offer: StandingOffer | None


class Sight(NamedTuple):
    you: You
    ripe_trees: list[int]
    cogs: list[Neighbour]


def decode_frame(frame: list[int], seats: int) -> object:
    return _Decoder().decode_sight(frame)


def decode_frames(frames: list[list[int]], seats: int) -> list[object]:
    decoder = _Decoder()
    return [decoder.decode_sight(frame) for frame in frames]


@final
class _Decoder:
    """Most parts of a frame repeat from tick to tick, so each is decoded once.

    An offer is a mutable dict, so a decoder must not outlive one seat's turn. Named tuples are typed
    `object`, because mypyc would unpack them into plain tuples.
    """

    def __init__(self) -> None:
        self._offers: Final[dict[int, StandingOffer]] = {}
        # The previous frame, and its decoded parts.
        self._frame: list[int] = []
        self._you: object = None
        self._trees: list[int] = []
        self._cogs: list[object] = []

    def decode_sight(self, frame: list[int]) -> object:
        if self._has_changed(frame, 0, _TREES_OFFSET):
            self._you = self._decode_you(frame)
        if self._has_changed(frame, _TREES_OFFSET, 1):
            self._trees = _decode_trees(frame[_TREES_OFFSET])
        count = (len(frame) - _NEIGHBOURS_OFFSET) // _NEIGHBOUR_WIDTH
        self._cogs = [self._decode_neighbour(frame, index) for index in range(count)]
        self._frame = frame
        return _create_tuple(Sight, (self._you, self._trees.copy(), self._cogs))

    def _has_changed(self, frame: list[int], offset: i64, count: i64) -> bool:
        previous = self._frame
        if offset >= len(previous):
            return True
        return any(frame[index] != previous[index] for index in range(offset, offset + count))

    def _decode_you(self, frame: list[Any]) -> object:
        flags: i64 = frame[7]
        exhausted, traded = flags & 1 != 0, flags & 4 != 0
        offer = self._decode_offer(frame, _OFFER_OFFSET)
        fields = (
            frame[0],
            frame[1],
            frame[2],
            frame[3],
            frame[4],
            frame[5],
            frame[6],
            exhausted,
            traded,
            offer,
        )
        return _create_tuple(You, fields)

    def _decode_neighbour(self, frame: list[int], index: i64) -> object:
        offset = _NEIGHBOURS_OFFSET + _NEIGHBOUR_WIDTH * index
        if not self._has_changed(frame, offset, _NEIGHBOUR_WIDTH):
            return self._cogs[index]
        offer = self._decode_offer(frame, offset + 3)
        return _create_tuple(Neighbour, (frame[offset], frame[offset + 1], frame[offset + 2], offer))

    def _decode_offer(self, frame: list[int], offset: i64) -> StandingOffer | None:
        give_fruit = frame[offset]
        if give_fruit < 0:
            return None
        give_n, want_n, unfunded = frame[offset + 1], frame[offset + 2], frame[offset + 3]
        key = (give_n * _QUANTITY_COUNT + want_n) * 4 + give_fruit * 2 + unfunded
        offer = self._offers.get(key)
        if offer is None:
            offer = self._offers[key] = {
                "give": {"fruit": FRUITS[give_fruit], "n": give_n},
                "want": {"fruit": FRUITS[1 - give_fruit], "n": want_n},
                "unfunded": unfunded != 0,
            }
        return offer


def _decode_trees(mask: i64) -> list[int]:
    return [tree for tree in range(i64(TREE_COUNT)) if mask >> tree & 1]
