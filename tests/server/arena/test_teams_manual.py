"""Follows docs/teams.md, on a free port."""

import json
import subprocess

from tests.arena import find_free_port
from tests.docs import read_blocks
from tests.support import BackgroundCommand, build_environment, require_program


@require_program("bwrap")
@require_program("curl")
def test_a_team_and_a_visitor_follow_the_manual(tmp_path):
    port = find_free_port()
    serve, *scripts = (block.text.replace("8080", str(port)) for block in read_blocks("docs/teams.md"))
    command = f"{serve.strip()} --port {port} --ladder-rate 0"
    with BackgroundCommand(command, program=["bash", "-c"], cwd=tmp_path) as arena:
        arena.wait_for("The arena is open")
        argv, environment = ["bash", "-euc", "".join(scripts)], build_environment()
        process = subprocess.run(
            argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=110
        )
    assert process.returncode == 0, process.stderr
    for expected in "\totters/mybot@1\n", "\totters/mybot@2\n", "\tstripper\n", "    | version 2\nTurn 2: ":
        assert expected in process.stdout
    assert len(json.loads(process.stdout.splitlines()[-1])["seats"]) == 2
