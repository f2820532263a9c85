import subprocess
import sys

from tests.support import TIMEOUT_SECONDS, build_environment


def run_python(script, environment, status=0):
    process = subprocess.run(
        [sys.executable, "-P", "-c", script],
        env=build_environment(**environment),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def write_package(directory, name, entry_points, source=""):
    """Write an installed package whose module `name` has `source`. `entry_points` maps games to targets."""
    (directory / f"{name}.py").write_text(source)
    metadata = directory / f"{name}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = [f"{game} = {target}" for game, target in entry_points.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[cogmatch.games]", *lines]))
