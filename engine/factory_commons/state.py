"""The `State` implementation of Factory Commons."""

from collections.abc import Sequence
from typing import Any, Final, final

from cogmatch.engine.factory_commons.board import to_col_row
from cogmatch.engine.factory_commons.cog import JOBS, Cog
from cogmatch.engine.factory_commons.cubes import CUBE_CHOICES
from cogmatch.engine.factory_commons.floor import Floor
from cogmatch.engine.factory_commons.frames import create_frame_buffer, encode_frame
from cogmatch.engine.factory_commons.machine import MODES
from cogmatch.engine.factory_commons.rules import Rules
from cogmatch.engine.factory_commons.shapes import HistoryRow, Order, Results, View
from cogmatch.engine.factory_commons.tick import run_tick
from cogmatch.engine.factory_commons.views import build_history_row, build_seat_view
from cogmatch.engine.frames import JsonFrameWriter
from cogmatch.engine.game import Event, Frame


@final
class FactoryState:
    def __init__(self, floor: Floor, history: list[HistoryRow]) -> None:
        self.floor: Final = floor
        self.history: Final = history
        """Rows are never mutated, so clones share them."""
        self.seats: Final = floor.rules.num_agents
        self.turns: Final = floor.rules.shifts

    @staticmethod
    def create_initial(rules: Rules) -> FactoryState:
        return FactoryState(Floor.create_initial(rules), [])

    @property
    def turns_played(self) -> int:
        return len(self.history)

    def play_turn(
        self, orders: Sequence[Order], frames: list[Frame] | None = None, events: list[Event] | None = None
    ) -> None:
        self._play_shift(orders, frames, None, events)

    def record_turn(self, orders: Sequence[Order]) -> list[bytes]:
        writer = JsonFrameWriter()
        self._play_shift(orders, None, writer, None)
        return [writer.finish()] * self.seats

    def _play_shift(
        self,
        orders: Sequence[Order],
        frames: list[Frame] | None,
        writer: JsonFrameWriter | None,
        events: list[Event] | None,
    ) -> None:
        floor = self.floor
        if len(orders) != self.seats:
            raise ValueError(f"expected {self.seats} orders, got {len(orders)}")
        for cog in floor.cogs:
            cog.set_order(orders[cog.slot])
            if events is not None:
                events.append(self._build_order_event(cog))
        frame = create_frame_buffer(floor)
        for _ in range(floor.rules.ticks_per_shift):
            run_tick(floor, events)
            if frames is not None:
                encode_frame(frame, floor)
                frames.append(frame.to_list())
            elif writer is not None:
                encode_frame(frame, floor)
                writer.write_frame(frame)
        self.history.append(build_history_row(floor, self.turns_played + 1))
        if events is not None:
            events.append(self._build_shift_event())

    def ending(self) -> str | None:
        if self.turns_played >= self.turns:
            return "shift_limit"
        bananas = self.floor.bananas
        if self.floor.machine.is_scrap() and bananas.on_chute + bananas.on_ring == 0:
            return "factory_ruined"
        return None

    def closing_events(self, reason: str, ending: str) -> list[Event]:
        last_tick = self.floor.tick - 1 if self.floor.tick else 0
        return [{"t": last_tick, "k": "end", "reason": reason, "ending": ending, "scores": self.scores()}]

    def view(self, slot: int) -> View:
        return build_seat_view(self.floor, self.history, slot)

    def public_view(self) -> dict[str, Any]:
        return {"turn": self.turns_played + 1, "tick": self.floor.tick}

    def frame(self) -> Frame:
        frame = create_frame_buffer(self.floor)
        encode_frame(frame, self.floor)
        return frame.to_list()

    def seat_frames(self, slot: int, frames: list[Frame]) -> list[Frame]:
        return frames

    def scores(self) -> list[int]:
        return [cog.get_score() for cog in self.floor.cogs]

    def positions(self) -> list[list[int]]:
        return [to_col_row(cog.cell) for cog in self.floor.cogs]

    def roles(self) -> list[str] | None:
        return None

    def results(self) -> dict[str, Any]:
        cogs, machine, bananas = self.floor.cogs, self.floor.machine, self.floor.bananas
        results: Results = {
            "eaten": [cog.eaten for cog in cogs],
            "banked": [cog.banked for cog in cogs],
            "presses": [cog.presses for cog in cogs],
            "strips": [cog.strips for cog in cogs],
            "repairs": [cog.repairs for cog in cogs],
            "misfeeds": [cog.misfeeds for cog in cogs],
            "bananas_made": machine.bananas_made,
            "bananas_rotted": bananas.rotted,
            "bananas_spoiled": bananas.spoiled,
            "integrity_final": machine.integrity,
            "cap_final": machine.cap,
            "band_final": machine.get_band(),
            "mode_final": MODES[machine.mode],
            "scrapped_by": machine.scrapped_by,
            "shifts": self.turns_played,
        }
        return dict(results)

    def clone(self) -> FactoryState:
        return FactoryState(self.floor.copy(), self.history.copy())

    def _build_order_event(self, cog: Cog) -> Event:
        return {
            "t": self.floor.tick,
            "k": "order",
            "seat": cog.slot,
            "shift": self.turns_played + 1,
            "job": JOBS[cog.job],
            "cube": CUBE_CHOICES[cog.cube],
            "say": cog.say,
        }

    def _build_shift_event(self) -> Event:
        cogs, machine = self.floor.cogs, self.floor.machine
        return {
            "t": self.floor.tick - 1,
            "k": "shift",
            "shift": self.turns_played,
            "integrity": machine.integrity,
            "cap": machine.cap,
            "band": machine.get_band(),
            "pink": machine.pink,
            "blue": machine.blue,
            "made": machine.bananas_made,
            "eaten": [cog.eaten for cog in cogs],
            "banked": [cog.banked for cog in cogs],
            "strips": machine.strips,
            "repairs": machine.repairs,
        }
