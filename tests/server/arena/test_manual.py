"""Follows docs/arena.md, docs/tournaments.md and docs/operating.md, on a free port."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import httpx

from tests.arena import Arena, find_free_port
from tests.docs import read_blocks
from tests.support import BackgroundCommand, build_environment, require_program, wait_until

PAGES = "docs/arena.md", "docs/tournaments.md", "docs/operating.md"


@require_program("curl")
def test_the_manuals_commands_work_in_order(tmp_path):
    port = find_free_port()
    url, blocks = f"http://127.0.0.1:{port}", [block for page in PAGES for block in read_blocks(page)]
    env = {"COGMATCH_ARENA": url, "no_proxy": "*"}

    def substitute_port(text):
        return text.replace("8080", str(port)).replace("cogmatch serve", f"cogmatch serve --port {port}")

    def run_script(text):
        argv, options = ["bash", "-euc", text], {"capture_output": True, "text": True, "timeout": 90}
        result = subprocess.run(argv, cwd=tmp_path, env=build_environment(**env), **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start_in_background(text):
        command = BackgroundCommand(text, program=["bash", "-euc"], cwd=tmp_path, env=env, process_group=0)
        processes.enter_context(command)
        processes.callback(os.killpg, command.pid, signal.SIGTERM)  # The lobby example starts subprocesses.
        return command

    def is_rated(bot):
        return client.get(f"{url}/api/ladders/factory-commons/bots/{bot}").is_success

    for block in blocks:
        if block.title:
            (tmp_path / block.title).write_text(substitute_port(block.text))
    serve, keys, start_bot, api, lobby, tournament, backup = (
        substitute_port(block.text).strip()
        for block in blocks
        if block.tested_by == "tests/server/arena/test_manual.py"
    )
    with contextlib.ExitStack() as processes, httpx.Client(trust_env=False) as client:
        start_in_background(serve).wait_for("The arena is open")
        assert run_script(keys) == "1\totters\n2\therons\n"
        start_in_background(start_bot).wait_for("In the lobby as otters/mybot@1")
        created, end = json.JSONDecoder().raw_decode(output := run_script(api))
        assert created["id"] in [match["id"] for match in json.loads(output[end:])["items"]]
        start_in_background(lobby)
        wait_until(lambda: is_rated("otters/mybot@1") and is_rated("otters/bare@1"))
        assert "otters/mybot" in run_script(tournament)
        run_script(backup)
    (tmp_path / "data").mkdir()
    shutil.copy(tmp_path / "backup.db", tmp_path / "data/arena.db")
    with Arena(tmp_path) as restored:
        assert [each["played"] for each in restored.get_all_pages("/tournaments")] == [6]
