import json
import os
import pty
import signal
import subprocess

import psutil
import pytest

from tests.support import (
    COGMATCH,
    BackgroundCommand,
    build_environment,
    require_program,
    run_cogmatch,
    wait_until_gone,
)

BOT_TEMPLATE = "import os\ndef bot(view):\n    if view['turn'] == 3: {}\n    return {{'job': 'eat'}}\n"
RANDOM_BOT = "import random\ndef bot(view): return {'job': random.choice(['eat', 'operate'])}"
AMONG_STEWARDS = "--against", "cooperators"


def run_eval(directory, *args, game="factory-commons", status=0):
    process = run_cogmatch("eval", game, *args, "--json", cwd=directory, status=status)
    return json.loads(process.stdout), process.stderr


def test_every_estimate_equals_that_of_the_same_games_under_simulate(tmp_path):
    def build_script_line(bot, slot, co_player):
        bots = [bot if seat == slot else co_player for seat in range(3)]
        return json.dumps({"game": "factory-commons", "bots": bots})

    co_player_by_population = {
        "cooperators": "steward",
        "defectors": "stripper",
        "free-riders": "freerider",
        "self-play": None,
    }
    cases = [
        (name, bot, slot)
        for name in co_player_by_population
        for bot in ("freerider", "steward")
        for slot in range(3)
    ]
    script = "\n".join(
        build_script_line(bot, slot, co_player_by_population[name] or bot) for name, bot, slot in cases
    )
    own_scores, co_player_scores = {}, {}
    for (name, bot, slot), line in zip(
        cases, run_cogmatch("simulate", "-", cwd=tmp_path, input=script).stdout.splitlines()
    ):
        scores = json.loads(line)["scores"]
        own_scores[name, bot] = own_scores.get((name, bot), 0) + scores[slot] / 3
        co_player_scores[name, bot] = co_player_scores.get((name, bot), 0) + (sum(scores) - scores[slot]) / 6

    summary, _ = run_eval(tmp_path, "freerider", "steward", "--games", 6)
    assert list(summary["bots"][0]["populations"]) == list(co_player_by_population)
    for name, row in summary["bots"][0]["populations"].items():
        gain = own_scores[name, "freerider"] - own_scores[name, "steward"]
        assert (row["games"], row["distinct"]) == (6, 3)
        assert row["score"]["mean"] == pytest.approx(own_scores[name, "freerider"])
        assert row["gain"]["mean"] == pytest.approx(gain)
        assert row["table_mates"]["mean"] == pytest.approx(
            co_player_scores[name, "freerider"] - co_player_scores[name, "steward"]
        )
        assert summary["comparison"]["populations"][name] == row["gain"]
    overall = (
        sum(own_scores[name, "freerider"] - own_scores[name, "steward"] for name in co_player_by_population)
        / 4
    )
    assert summary["comparison"]["difference"]["mean"] == pytest.approx(overall)


def test_the_summary_depends_on_the_seed_and_not_on_the_worker_count(tmp_path):
    (tmp_path / "dice.py").write_text(RANDOM_BOT)
    args = "dice.py", "--games", 12, "--variant", "ALL", "--against", "Steward,freerider"
    one_worker, three_workers, other_seed = (
        run_eval(tmp_path, *args, *extra_args)[0]
        for extra_args in (["--workers", 1], ["--workers", 3], ["--seed", 1])
    )
    assert len(one_worker["variants"]) == 4
    assert one_worker == three_workers
    assert one_worker["bots"] != other_seed["bots"]


def test_stop_early_ends_the_run_at_a_decision(tmp_path):
    args = "homesteader", "hauler", *AMONG_STEWARDS, "--games", 100_000, "--stop-early"
    summary, _ = run_eval(tmp_path, *args, game="fruit-market")
    comparison = summary["comparison"]
    assert (comparison["verdict"]["reason"], comparison["verdict"]["winner"]) == ("decided", "second")
    assert comparison["pairs"] == summary["bots"][0]["populations"]["cooperators"]["games"] < 40
    assert comparison["difference"]["mean"] + comparison["difference"]["margin"] < 0


@pytest.mark.parametrize(
    ("second_bot", "verdict"),
    [("steward", "the two bots scored the same in all 48 pairs"), ("stripper", "the games only repeat")],
)
def test_stop_early_ends_the_run_with_a_reason_when_more_games_add_nothing(tmp_path, second_bot, verdict):
    args = (
        "eval",
        "factory-commons",
        "steward",
        second_bot,
        *AMONG_STEWARDS,
        "--games",
        100_000,
        "--stop-early",
    )
    stdout = run_cogmatch(*args, cwd=tmp_path).stdout
    assert f"Verdict: {verdict}" in stdout
    assert "Repeats do not narrow an interval" in stdout


@require_program("node")
def test_broken_bots_are_reported_by_name_turn_and_cause_and_the_others_continue(tmp_path):
    broken = {
        "imports.py": (
            "import nothing_of_the_kind",
            "before turn 1",
            "No module named 'nothing_of_the_kind'",
        ),
        "empty.py": ("", "before turn 1", "should define a function `bot(view)`"),
        "throws.js": ("throw 1", "before turn 1", "exited with status 1 before it connected"),
        "returns.py": (
            BOT_TEMPLATE.format("return 'eat'"),
            "turn 3",
            "it returned 'eat', where an order is a dict",
        ),
        "dances.py": (BOT_TEMPLATE.format("return {'job': 'dance'}"), "turn 3", "job: should be"),
        "raises.py": (BOT_TEMPLATE.format("view['mood']"), "turn 3", "KeyError: 'mood'"),
        "quits.py": (BOT_TEMPLATE.format("raise SystemExit(4)"), "turn 3", "SystemExit: 4"),
        "exits.py": (BOT_TEMPLATE.format("os._exit(7)"), "turn 3", "exited with status 7"),
        "ends.py": (BOT_TEMPLATE.format("pass") + "bot.finish = int", "after the last turn", "TypeError"),
    }
    for name, (text, _, _) in broken.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "good.py").write_text(BOT_TEMPLATE.format("print('chatter')"))
    args = *broken, "good.py", *AMONG_STEWARDS, "--games", 9, "--turn-seconds", 40, "--workers", 2
    summary, stderr = run_eval(tmp_path, *args, status=1)

    for name, (_, turn, cause) in broken.items():
        assert cause in stderr.partition(f"\n{name}, {turn} (cooperators")[2].partition("\n\n")[0], name
    assert "/cogmatch/" not in stderr
    bots = {bot["name"]: bot for bot in summary["bots"]}
    dropped = [name for name, bot in bots.items() if bot["dropped"]]
    assert dropped == ["imports.py", "empty.py", "throws.js", "exits.py"]
    assert bots["imports.py"]["populations"] == {}
    for name, fallbacks in ("raises.py", 9), ("good.py", 0):
        assert (bots[name]["populations"]["cooperators"]["games"], bots[name]["fallbacks"]) == (9, fallbacks)


def test_a_bot_that_hangs_is_reported_and_dropped_and_the_others_continue(tmp_path):
    (tmp_path / "hangs.py").write_text("import time\ndef bot(view): time.sleep(600)")
    args = "hangs.py", "steward", *AMONG_STEWARDS, "--games", 9, "--turn-seconds", 0.05, "--workers", 1
    summary, stderr = run_eval(tmp_path, *args, status=1)
    assert "hangs.py, turn 1 (cooperators" in stderr and "hung: no answer in 0.1 s" in stderr
    assert [bool(bot["dropped"]) for bot in summary["bots"]] == [True, False]
    assert summary["bots"][1]["populations"]["cooperators"]["games"] == 9


def test_a_fault_reports_the_first_game_scheduled_and_not_the_first_to_finish(tmp_path):
    (tmp_path / "bot.py").write_text(
        "import os, time\n"
        "def bot(view):\n"
        "    open(f'slot{view[\"slot\"]}', 'w').close()\n"
        "    while view['slot'] == 0 and not os.path.exists('slot2'): time.sleep(0.01)\n"
    )
    args = "bot.py", *AMONG_STEWARDS, "--games", 3, "--turn-seconds", 40, "--workers", 2
    summary, _ = run_eval(tmp_path, *args, status=1)
    assert [(fault["slot"], fault["times"]) for fault in summary["bots"][0]["faults"]] == [(0, 45)]


def test_a_bot_that_never_gives_an_order_fails_and_its_name_is_sanitized(tmp_path):
    (tmp_path / "[red]\x1b[2J.py").write_text("def bot(view): pass")
    process = run_cogmatch("eval", "factory-commons", "[red]\x1b[2J.py", "--games", 1, cwd=tmp_path, status=1)
    assert "\n[red]\ufffd[2J.py\n" in process.stdout
    assert "so the scores are not its own" in process.stderr
    assert "\x1b" not in process.stdout + process.stderr


def test_a_terminal_gets_a_progress_bar(tmp_path):
    master_fd, terminal_fd = pty.openpty()
    argv = [*COGMATCH, "eval", "factory-commons", "steward", "--games", "1", "--json"]
    stdout = subprocess.check_output(
        argv, stderr=terminal_fd, env=build_environment(TERM="xterm"), cwd=tmp_path
    )
    assert b"Playing" in os.read(master_fd, 65536)
    assert json.loads(stdout)["baseline"] == "steward"
    os.close(master_fd)
    os.close(terminal_fd)


@pytest.mark.parametrize(
    ("stop_signal", "mode"), [(signal.SIGINT, []), (signal.SIGINT, ["--sockets"]), (signal.SIGTERM, [])]
)
def test_a_stop_signal_ends_every_child_process(tmp_path, stop_signal, mode):
    (tmp_path / "stubborn.py").write_text(
        "import subprocess\n"
        "def bot(view): subprocess.run('trap \"\" TERM INT; echo busy; sleep 300', shell=True)"
    )
    args = "stubborn.py", *AMONG_STEWARDS, "--turn-seconds", 300, "--workers", 2, *mode
    with BackgroundCommand("eval", "factory-commons", *args, cwd=tmp_path) as process:
        process.wait_for(r"(?s)busy.*busy")
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop_signal)
        assert process.wait(20) == 130
    assert len(children) >= 4
    wait_until_gone(children)
    assert "Traceback" not in process.output


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--stop-early"], "--stop-early compares two bots, not 1"),
        (["--against", "pirates"], "unknown population 'pirates'; choose from cooperators"),
        (["--against", "cooperators,defectors"], "for more populations, repeat it"),
        (["--copies", 9], "--copies: should be at most the 8 seats"),
        (["--suite", 1, "--set", "rounds=2"], "--suite fixes the co-players"),
        (["--results", "games.xlsx"], "should end in .csv or .jsonl"),
        (["--against", "cat rules.json", "--html", "rules.json"], "would overwrite the input rules.json"),
        (["--html", "."], "is a directory"),
        (["--config", "rules.json", "--html", "rules.json"], "would overwrite the input rules.json"),
        (["--replays", ".", "--html", "bot1-worst2.json"], "conflicts with the output"),
    ],
)
def test_bad_arguments_get_one_line_before_any_game(tmp_path, args, cause):
    (tmp_path / "rules.json").write_text("{}")
    process = run_cogmatch(
        "eval", "fruit-market", "hauler", "--games", 100_000, *args, cwd=tmp_path, status=1
    )
    (line,) = process.stderr.splitlines()
    assert cause in line
