import subprocess
import sys

from tests.support import TIMEOUT_SECONDS

OUTLIVES_THE_STOP = """
import threading
from sqlalchemy import create_engine

from cogmatch.server.arena.tournaments import work_queue

started, stopped = threading.Event(), threading.Event()

def play_batch(tournament_id, fixtures):
    started.set()
    stopped.wait()
    print(tournament_id, *fixtures)

work_queue.start_queue(create_engine("sqlite:///arena.db"), "node", "queue", play_batch, ["direct"])
work_queue.schedule_batches("queue", "cup", match_count=2, batch_size=2, kind="direct")
work_queue.schedule_batches("queue", "for-another-node", match_count=2, batch_size=2, kind="sandboxed")
while not started.wait(0.05):
    work_queue.poll_queue("queue", "direct")
work_queue.stop_queue()
stopped.set()
"""


def run_script(script, directory):
    """DBOS is a singleton, so each start needs its own process."""
    arguments = [sys.executable, "-P", "-c", script]
    return subprocess.run(arguments, cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def test_a_batch_that_ends_after_the_stop_is_silently_left_pending_for_the_next_start(tmp_path):
    for _start in range(2):
        result = run_script(OUTLIVES_THE_STOP, tmp_path)
        assert (result.returncode, result.stdout, result.stderr) == (0, "cup 0 1\n", "")
