import asyncio
from functools import partial

from cogmatch.server.arena.services.turn_queue import TurnQueue
from tests.support import async_wait_until


async def test_turns_alternate_with_other_callbacks_and_continue_after_an_exception():
    def play_turn(number):
        events.append(f"played {number}")
        loop.call_soon(events.append, f"published {number}")
        if number == 1:
            raise ValueError

    events, errors, queue, loop = [], [], TurnQueue(), asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, context: errors.append(type(context["exception"])))
    for number in range(4):
        queue.add_turn(partial(play_turn, number))
    await async_wait_until(lambda: len(events) == 8)
    assert [event for event in events if "played" in event] == [f"played {number}" for number in range(4)]
    assert events.index("published 0") < events.index("played 2")
    assert errors == [ValueError]
