"""The soak's local and uploaded bot. It misbehaves once a match if its file's name starts with `faulty`."""

import os
import random
import sys
import time

NAME = os.path.basename(__file__).removesuffix(".py")  # noqa: PTH119
JOBS = {"factory-commons": ["operate", "eat", "maintain"], "fruit-market": ["harvest", "market", "rest"]}
COSTLY_SHARE = 0.7 if __file__.startswith("/bot/") else 0.003
"""A sandbox is new in each match, but replacing a local bot's process costs as much as 50 matches."""


def raise_error(turn):
    raise RuntimeError("a deliberate failure")


def send_invalid_order(turn):
    return {"job": "no such job"}


def write_binary_output(turn):
    os.write(2, b"\0\xff\x1b[2J" * 20)


def exit_process(turn):
    os._exit(3)


def leave_thread(turn):
    import threading

    threading.Thread(target=time.sleep, args=[60]).start()


def leave_child_process(turn):
    os.posix_spawnp("sleep", ["sleep", "60"], os.environ)


def leave_temporary_file(turn):
    with open(os.environ.get("TMPDIR", "/tmp") + "/left-by-bot", "wb") as file:  # noqa: PTH123
        file.write(bytes(2**20))


def flood_output(turn):
    sys.stdout.write(("x" * 1023 + "\n") * 9 * 1024)


def miss_deadline(turn):
    time.sleep(turn.seconds_left + 0.2)


def block_for_a_minute(turn):
    time.sleep(60)


CHEAP = [raise_error, send_invalid_order, write_binary_output]
COSTLY = [exit_process, leave_thread, leave_child_process, leave_temporary_file, flood_output, miss_deadline]


class Bot:
    def __init__(self):
        print(NAME, flush=True)
        self.bad_turn = random.randint(1, 3) if NAME.startswith("faulty") else None

    def act(self, view, turn):
        is_validation = turn.setup["turns"] > 3
        if turn.number == self.bad_turn and not is_validation:
            # Blocking is rare, because a bot that hangs in two consecutive matches is suspended.
            costly = COSTLY * 4 + [block_for_a_minute]
            if order := random.choice(costly if random.random() < COSTLY_SHARE else CHEAP)(turn):
                return order
        return {"job": random.choice(JOBS[turn.setup["game"]]), "say": NAME}
