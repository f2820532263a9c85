import os
import random
import time

import tactics


def bot(view):
    time.sleep(float(os.environ.get("MENDER_DELAY", 0)))
    return {"job": random.choice(tactics.JOBS)}
