"""A Factory Commons bot with no SDK, which is faultless but for the flaws named in its arguments."""

import contextlib
import json
import os
import sys
import time

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

FLAWS = sys.argv[1:]
URL = os.environ["COWORLD_PLAYER_WS_URL"]


def play_match(socket):
    for message in map(json.loads, socket):
        kind, turn = message["type"], message.get("turn")
        if kind == "welcome":
            setup = message
        elif kind == "turn":
            if "hangs" in FLAWS:
                time.sleep(60)
            if "one-variant" in FLAWS and setup["variant"] == "either-or" and turn == 9:
                sys.exit("no such mode")
            job = "dance" if "invalid" in FLAWS and turn == 2 else "operate"
            turn += "wrong-turn" in FLAWS
            socket.send(json.dumps({"type": "order", "turn": turn, "order": {"job": job}}))
        elif kind == "error":
            if "error-reply" in FLAWS:
                sys.exit(f"unexpected {kind} at {URL}")
            socket.send(json.dumps({"type": "pass", "turn": turn}))
        elif kind == "end":
            if (
                "early-ending" in FLAWS
                and message["results"]["reason"] == "deadline"
                and message["results"]["turns"] == 2
            ):
                sys.exit("expected more turns")
            time.sleep(60 if "lingers" in FLAWS else 0)
            sys.exit()


time.sleep(60 if "never-connects" in FLAWS else 0)
while True:
    with (
        contextlib.suppress(ConnectionClosed),
        connect(URL, subprotocols=["cogmatch.v1"], proxy=None) as socket,
    ):
        play_match(socket)
    if "dropped-socket" in FLAWS:
        break
