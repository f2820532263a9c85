"""The process floor: a long-lived process per seat, views as JSON over socket pairs, no checks or storage.

The arguments are the game, the number of matches and a bot file.
"""

import os
import runpy
import socket
import sys
from io import BufferedRWPair

import orjson

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config


def send_message(stream: BufferedRWPair, message: object) -> None:
    stream.write(orjson.dumps(message) + b"\n")
    stream.flush()


def start_seat(bot_file: str) -> BufferedRWPair:
    parent_end, child_end = (end.makefile("rwb") for end in socket.socketpair())
    if os.fork() == 0:
        bot = runpy.run_path(bot_file)["bot"]
        while view := orjson.loads(child_end.readline()):
            send_message(child_end, bot(view))
        os._exit(0)
    return parent_end


def play_matches(game_name: str, match_count: str, bot_file: str) -> None:
    config = read_config(game := GAMES[game_name])
    streams = [start_seat(bot_file) for _ in range(config.seats)]
    for seed in range(int(match_count)):
        state = game.start(config.rules, seed)
        while not state.ending():
            for slot, stream in enumerate(streams):
                send_message(stream, state.view(slot))
            state.play_turn([orjson.loads(stream.readline()) for stream in streams])
    for stream in streams:
        send_message(stream, None)
        os.wait()


if __name__ == "__main__":
    play_matches(*sys.argv[1:])
