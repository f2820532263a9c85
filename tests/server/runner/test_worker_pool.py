"""Matches through real workers and real bot processes."""

import os
import signal
from contextlib import closing

import orjson
import psutil
import pytest

from cogmatch.clients.sdk.bot_spec import CommandBot, find_bot
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.replay import make_replay, verify_replay
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.runner.output import MAX_OUTPUT_BYTES
from cogmatch.server.runner.worker_pool import WorkerPool, play_jobs
from tests.support import COGMATCH, wait_until_gone

# Its orders depend on all of its input, and on state in its module, in another module and in itself.
STATEFUL_BOT = """
import json, zlib
import memory
calls = []

class Bot:
    digest = 0

    async def act(self, view, turn):
        calls.append(turn.number)
        memory.calls.append(turn.number)
        inputs = [view, turn.setup, turn.raw_frames, calls, memory.calls]
        self.digest = zlib.crc32(json.dumps(inputs, sort_keys=True).encode(), self.digest)
        if turn.number == 3:
            raise ValueError
        job = "dance" if turn.number == 4 else JOBS[self.digest % 2].upper()
        return {"job": job, "say": str(self.digest), "notes": f" {self.digest} "}
"""
# It reports the settings that it finds, and then changes each of them.
SETTINGS_BOT = """
import gc, logging, os, signal, sys
import numpy
from no_init import memory

found = (
    os.path.basename(os.getcwd()) == "data", os.environ.get("MINE"), numpy.geterr()["over"], gc.isenabled(),
    len(logging.root.handlers), sys.stdout is sys.__stdout__, signal.alarm(0), sys.getrecursionlimit(),
    "extra" in sys.path, len(memory.calls),
)
os.chdir("data")
os.environ["MINE"] = "1"
numpy.seterr(all="raise")
gc.disable()
logging.basicConfig(filename="bot.log")
sys.stdout = open("prints.log", "a")
signal.alarm(1000)
sys.setrecursionlimit(5000)
sys.path.append("extra")
memory.calls.append(1)

def bot(view):
    print("printed")
    return {"job": "eat", "say": f"{os.getpid()} " + " ".join(map(str, found))}
"""
JOBS = {"factory-commons": ["operate", "eat"], "fruit-market": ["harvest", "market"]}
AT_TURN_3 = "import os, time\ndef bot(view):\n    if view['turn'] == 3: {}\n    return {{'job': 'eat'}}\n"
SAYS_PID = "\nimport os\ndef bot(view): return {'job': 'eat', 'say': str(os.getpid())}\n"


@pytest.fixture
def write_bot(tmp_path, monkeypatch):
    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return find_bot(name)

    monkeypatch.chdir(tmp_path)
    return write_file


def make_job(*bots, game="factory-commons", seed=1, **config):
    co_players = [find_bot(GAMES[game].fallback)] * (read_config(GAMES[game], config).seats - len(bots))
    return MatchJob(game, orjson.dumps(config), seed, (*bots, *co_players))


def as_command(bot):
    """The same Python bot, over a WebSocket."""
    return CommandBot(bot.name, (*COGMATCH, "bot", bot.source))


def play_in_order(*jobs):
    return [record for _, record in play_jobs(jobs, 1)]


def list_orders(record):
    return [[(entry["order"], entry.get("cause")) for entry in turn] for turn in record.turns]


def list_says(record, slot=0):
    return [turn[slot]["order"]["say"] for turn in record.turns]


@pytest.mark.parametrize("game", GAMES)
def test_a_match_is_the_same_in_a_new_process_a_reused_one_and_over_a_websocket(write_bot, game):
    write_bot("memory.py", "calls = []")
    bot = write_bot("stateful.py", f"{STATEFUL_BOT}\nJOBS = {JOBS[game]}")
    job = make_job(bot, bot, game=game)
    first, second, mixed = play_in_order(job, job, make_job(bot, as_command(bot), game=game))
    assert list_orders(first) == list_orders(second) == list_orders(mixed)
    assert first.results == mixed.results
    assert first.results["fallbacks"][:3] == [2, 2, 0]
    for record in first, mixed:
        expected = [(slot, turn, kind) for slot in (0, 1) for turn, kind in [(3, "raised"), (4, "invalid")]]
        assert sorted(fault[:3] for fault in record.faults) == expected
        verify_replay(make_replay(job.config, record.turns, record.results))


def test_process_wide_settings_reach_neither_another_seat_nor_the_next_match(write_bot, tmp_path):
    write_bot("no_init/memory.py", "calls = []")
    (tmp_path / "data").mkdir()
    bot = write_bot("settings.py", SETTINGS_BOT)
    records = play_in_order(*[make_job(bot, bot, shifts=2)] * 2)
    pids, settings = zip(*(list_says(record, slot)[0].split(" ", 1) for record in records for slot in (0, 1)))
    assert set(settings) == {"False None warn True 0 True 0 1000 False 0"}
    assert len(set(pids[:2])) == 2 and set(pids[:2]) == set(pids[2:])
    assert (tmp_path / "data/prints.log").read_text() == "printed\n" * 8


@pytest.mark.parametrize(
    "setup",
    [
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "import threading; threading.Thread(target=threading.Event().wait).start()",
        "import subprocess; child = subprocess.Popen(['sleep', '300']); print(child.pid)",
        "import subprocess; print(subprocess.Popen(['sleep', '300'], start_new_session=True).pid)",
        "import multiprocessing; multiprocessing.set_start_method('spawn')",
        "import sys; sys.stdout.close()",
    ],
)
def test_a_process_that_cannot_be_reset_is_replaced_and_nothing_outlives_it(write_bot, setup):
    job = make_job(write_bot("bot.py", setup + SAYS_PID), shifts=1)
    with closing(WorkerPool(1)) as pool:
        first, second = (record for _, record in pool.play_jobs([job, job]))
        assert first.faults == second.faults == []
        assert list_says(first) != list_says(second)
        pids = set(map(int, [*list_says(first), *first.outputs.get(0, "").split()]))
        wait_until_gone([process for process in psutil.process_iter() if process.pid in pids])


def test_exit_handlers_run_after_each_match_even_if_a_thread_never_ends(write_bot, tmp_path):
    text = (
        "import atexit, threading\nlog = open('exits.txt', 'a')\natexit.register(log.write, 'exit ')\n"
        "if not log.tell(): threading.Thread(target=threading.Event().wait).start()"
    )
    play_in_order(*[make_job(write_bot("bot.py", text + SAYS_PID), shifts=1)] * 3)
    assert (tmp_path / "exits.txt").read_text() == "exit " * 3


def test_a_bot_that_dies_is_replaced_by_the_fallback_and_the_next_match_is_played(write_bot):
    bot = write_bot("bot.py", AT_TURN_3.format("os._exit(7)"))
    python, command, following = play_in_order(make_job(bot), make_job(as_command(bot)), make_job())
    for record in python, command:
        assert [fault[:4] for fault in record.faults] == [(0, 3, "died", "its process exited with status 7")]
        assert record.results["fallbacks"] == [13, 0, 0]
    assert python.results["scores"] == command.results["scores"]
    assert (sum(following.results["scores"]), following.faults) == (83, [])


def test_a_bot_that_is_killed_once_is_not_charged_and_one_that_is_killed_twice_is(write_bot):
    once = write_bot("once.py", AT_TURN_3.format("os.path.exists('x') or os.mkdir('x') or os.kill(0, 9)"))
    always = write_bot("always.py", AT_TURN_3.format("os.kill(os.getpid(), 9)"))
    first, second = play_in_order(make_job(once), make_job(always))
    assert (first.faults, [fault[:3] for fault in second.faults]) == ([], [(0, 3, "died")])


def test_a_bot_that_hangs_is_replaced_by_the_fallback_and_its_output_is_labelled(write_bot, capfd):
    bot = write_bot("bot.py", "import threading\ndef bot(view): threading.Event().wait()\nprint('loaded')")
    config = {"num_agents": 1, "order_timeout_seconds": 0.1}
    for record in play_in_order(make_job(bot, **config), make_job(as_command(bot), **config)):
        assert [fault[:3] for fault in record.faults] == [(0, 1, "hung")]
        assert record.results["fallbacks"] == [15]
        assert record.outputs[0].startswith("loaded\n")
    assert capfd.readouterr().err.count("[bot.py, slot 0] loaded\n") == 2


def test_a_bot_that_hangs_on_import_has_stalled_the_start(write_bot):
    bot = write_bot("bot.py", "import threading\nthreading.Event().wait()")
    (record,) = play_in_order(make_job(bot, player_connect_timeout_seconds=0.2))
    assert [(*fault[:3], fault.is_stall) for fault in record.faults] == [(0, 0, "start", True)]


def test_output_is_kept_per_seat_and_match_and_bounded(write_bot, capfd):
    text = (
        "import sys\nprint('first\\x1b[2J')\n"
        "def bot(view):\n    print('x' * 100_000 * view['slot'], file=sys.stderr)\n"
        "    return {'job': 'eat'}\n"
        "bot.finish = lambda results: print('last', end='')"
    )
    bot = write_bot("bot.py", text)
    for record in play_in_order(*[make_job(bot, bot)] * 2):
        quiet, noisy = record.outputs[0], record.outputs[1]
        assert quiet == "first\x1b[2J\n" + "\n" * 15 + "last"
        assert noisy.startswith("first") and noisy.endswith("x\nlast") and "bytes of output omitted" in noisy
        assert len(noisy) < MAX_OUTPUT_BYTES + 100
    echoed = capfd.readouterr().err
    assert len(echoed) < 2.1 * MAX_OUTPUT_BYTES and "\x1b" not in echoed
    assert all(line.startswith("[bot.py, slot ") for line in echoed.splitlines())


@pytest.mark.parametrize("line", [b"x" * 70_000, b"!{\n", b"\xff\n", b'!{"type": "done"}\n', b"{}\n" * 600])
def test_a_bot_that_corrupts_its_socket_loses_only_its_own_seat(write_bot, line):
    action = f"os.write(int(__import__('sys').orig_argv[4]), {line!r})"
    good = write_bot("good.py", SAYS_PID)
    (record,) = play_in_order(make_job(write_bot("bot.py", AT_TURN_3.format(action)), good))
    assert record.results["fallbacks"] == [13, 0, 0]
    assert {fault.slot for fault in record.faults} == {0}


def test_a_bot_inherits_no_socket_but_its_own(write_bot):
    text = (
        "import psutil\nsockets = psutil.Process().net_connections('unix')\n"
        "def bot(view): return {'job': 'eat', 'say': str(len(sockets))}"
    )
    bot = write_bot("bot.py", text)
    (record,) = play_in_order(make_job(bot, bot, shifts=1))
    assert list_says(record, 0) == list_says(record, 1) == ["1"]


def test_what_a_bot_file_has_loaded_is_freed_after_its_match(write_bot):
    text = (
        "import gc\ngc.disable()\nclass Weights: pass\nweights = Weights()\n"
        "count = sum(type(each).__name__ == 'Weights' for each in gc.get_objects())\n"
        "def bot(view): return {'job': 'eat', 'say': str(count)}"
    )
    records = play_in_order(*[make_job(write_bot("bot.py", text))] * 3)
    assert [list_says(record)[0] for record in records] == ["1"] * 3


def test_a_seats_random_numbers_depend_only_on_its_seed_and_slot(write_bot, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    text = (
        "import random, numpy\n"
        "def bot(view):\n"
        "    return {'job': 'eat', 'say': f'{random.random()} {numpy.random.rand()} {hash(\"a\")}'}"
    )
    bot = write_bot("dice.py", text)
    alone, with_copy, other_seed = play_in_order(make_job(bot), make_job(bot, bot), make_job(bot, seed=2))
    assert list_says(alone) == list_says(with_copy)
    says = [*list_says(alone), *list_says(with_copy, 1), *list_says(other_seed)]
    assert [len(set(column)) for column in zip(*map(str.split, says))] == [45, 45, 1]


def test_each_bot_imports_its_own_modules_before_those_on_the_path(write_bot, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "new"), prepend=os.pathsep)
    bots = []
    for version in "new", "old":
        write_bot(f"{version}/tactics.py", f"ORDER = {{'job': 'eat', 'say': '{version}'}}")
        bots.append(write_bot(f"{version}/player.py", "import tactics\ndef bot(view): return tactics.ORDER"))
    for record in play_in_order(*[make_job(*bots, shifts=1)] * 2):
        assert (list_says(record, 0), list_says(record, 1)) == (["new"], ["old"])


@pytest.mark.parametrize("name", ["random", "statistics"])
def test_a_bot_may_have_the_name_of_a_library_that_it_imports(write_bot, name):
    text = (
        "import random, statistics\ndef bot(view): return {'job': statistics.mode([random.choice(['eat'])])}"
    )
    (record,) = play_in_order(make_job(write_bot(f"{name}.py", text)))
    assert record.faults == []


def test_a_file_beside_the_bot_shadows_a_standard_module_for_the_bot_alone(write_bot):
    write_bot("statistics.py", "JOB = 'eat'")
    write_bot("copy.py", "raise ImportError")  # The SDK imports `dataclasses`, which needs `copy`.
    text = (
        "import statistics\ndef bot(view, turn): return {'job': statistics.JOB} if turn.number > 1 else 1 / 0"
    )
    jobs = [make_job(write_bot("bot.py", text))]
    ((_, record),) = play_jobs(jobs, 1, Launcher)
    assert [fault.cause.splitlines()[-1] for fault in record.faults] == [
        "ZeroDivisionError: division by zero"
    ]


def test_an_installed_library_is_imported_once_and_keeps_the_paths_that_it_adds(write_bot):
    write_bot("site-packages/library.py", "import sys\nsys.path.append(__file__[:-3] + '_parts')\nseats = []")
    write_bot("site-packages/library_parts/part.py", "")
    text = (
        "import sys\nsys.path.append(__file__.replace('bot.py', 'site-packages'))\n"
        "import library\nlibrary.seats.append(1)\nif library.seats[1:]: import part\n"
        "def bot(view): return {'job': 'eat', 'say': str(len(library.seats))}"
    )
    records = play_in_order(*[make_job(write_bot("bot.py", text))] * 2)
    assert [list_says(record)[0] for record in records] == ["1", "2"]


def test_a_suspended_host_costs_no_bot_its_turn(write_bot):
    """In turn 3, a child of the bot suspends it and its worker for longer than the timeout."""
    script = "kill -STOP $0 $1; sleep 1.2; kill -CONT $0; sleep 0.1; kill -CONT $1"
    action = f"__import__('subprocess').run(['sh', '-c', '{script}', str(os.getppid()), str(os.getpid())])"
    (record,) = play_in_order(
        make_job(write_bot("bot.py", AT_TURN_3.format(action)), order_timeout_seconds=1.1)
    )
    assert record.faults == []


def test_retries_after_a_workers_death_are_bounded_and_name_the_bots(write_bot):
    bot = write_bot("bot.py", AT_TURN_3.format(f"os.kill(os.getppid(), {signal.SIGKILL})"))
    with pytest.raises(InvalidInputError, match=r"was killed .* in each of 3 attempts at a match of bot\.py"):
        play_in_order(make_job(bot))


@pytest.mark.long
@pytest.mark.parametrize("game", GAMES)
def test_processes_descriptors_and_memory_stay_flat_over_5000_matches(write_bot, game):
    write_bot("memory.py", "table = bytearray(1_000_000)")
    action = f"{{'job': {JOBS[game][0]!r}}} if view['turn'] > 1 else 1 / 0"
    bot = write_bot("bot.py", f"import memory\nprint('started')\ndef bot(view): return {action}")
    samples, fork_servers = [], psutil.Process().children()
    with closing(WorkerPool(1)) as pool:
        for first_seed in range(0, 5000, 1000):
            jobs = (make_job(bot, bot, game=game, seed=first_seed + index) for index in range(1000))
            assert sum(record.results["fallbacks"][0] == 1 for _, record in pool.play_jobs(jobs)) == 1000
            processes = [
                each
                for each in psutil.Process().children(recursive=True)
                if each not in fork_servers and each.exe() == psutil.Process().exe()
            ]
            descriptor_count = sum(each.num_fds() for each in processes)
            samples.append(
                (len(processes), descriptor_count, sum(each.memory_info().rss for each in processes))
            )
    assert {sample[:2] for sample in samples} == {(3, samples[0][1])}
    assert samples[-1][2] < 1.05 * samples[0][2]
