"""Follows docs/uploads.md, on a free port."""

import subprocess

from tests.arena import find_free_port
from tests.docs import read_blocks
from tests.support import BackgroundCommand, build_environment, require_program, wait_until

TEST_PATH = "tests/server/arena/test_uploads_manual.py"


@require_program("bwrap")
@require_program("rustc")
def test_a_host_and_an_author_follow_the_manual(tmp_path):
    port, blocks = find_free_port(), read_blocks("docs/uploads.md")
    for block in filter(lambda block: block.title, blocks):
        (tmp_path / block.title).write_text(block.text)
    serve, submit, submit_rust, versions, tournament = (
        block.text.replace("8080", str(port)) for block in blocks if block.tested_by == TEST_PATH
    )
    variables = {"COGMATCH_ARENA": f"http://127.0.0.1:{port}"}

    def run_script(script):
        argv, environment = ["bash", "-euc", script], build_environment(**variables)
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=90)

    with BackgroundCommand(f"{serve.strip()} --port {port}", program=["bash", "-c"], cwd=tmp_path) as arena:
        arena.wait_for("The arena is open")
        submitted = run_script(submit + submit_rust + 'echo "$COGMATCH_KEY"')
        assert "Accepted: otters/mybot@1 " in submitted.stdout, submitted.stderr
        assert "Accepted: otters/rusty@1 " in submitted.stdout, submitted.stderr
        variables["COGMATCH_KEY"] = submitted.stdout.split()[-1]
        listed = wait_until(lambda: (result := run_script(versions)).returncode == 0 and result)
        assert listed.stdout == "otters/rusty@1\tuploaded\notters/mybot@1\tuploaded\tactive\n"
    played = run_script(tournament)
    assert (played.returncode, "4 matches" in played.stdout) == (0, True), played.stderr
