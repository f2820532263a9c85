"""`cogmatch play` works when installed outside the clone, from a wheel, an sdist or a git URL."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.deploy.clones import BUILD_CONTEXT_PATHS, copy_paths, replace_symlinks_with_text
from tests.support import ROOT, require_program, run_cogmatch

pytestmark = pytest.mark.timeout(600)


def run_command(*argv, cwd, **variables):
    process = subprocess.run(argv, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.fixture
def clone(tmp_path):
    """Only the paths that .dockerignore admits, so these tests also check the image's build context."""
    return copy_paths(BUILD_CONTEXT_PATHS, tmp_path / "clone")


def build_distribution(kind, directory, **variables):
    run_command(sys.executable, "-m", "build", "--no-isolation", f"--{kind}", cwd=directory, **variables)
    return next(directory.glob("dist/*"))


def list_runtime_files():
    paths = (
        path
        for name in ("engine", "protocol", "clients", "server")
        for path in (ROOT / name).rglob("[!.]*.*")
    )
    return {
        path.relative_to(ROOT)
        for path in paths
        if path.suffix not in (".json", ".ts") and not {"node_modules", "__pycache__"} & set(path.parts)
    }


def install_and_play(requirement, tmp_path, **variables):
    """Install `requirement`, delete the clone, and play a match. Return "compiled" or "interpreted"."""
    target = tmp_path / "site"
    options = "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile", "--target", target
    run_command(sys.executable, "-m", "pip", "install", *options, requirement, cwd=tmp_path, **variables)
    shutil.rmtree(tmp_path / "clone")
    installed_files = {path.relative_to(target / "cogmatch") for path in target.glob("cogmatch/**/*")}
    assert list_runtime_files() - installed_files == set()
    installation = {"cwd": tmp_path, "env": {"PYTHONPATH": str(target)}}
    results = json.loads(run_cogmatch("play", "factory-commons", "--json", **installation).stdout)
    assert results["scores"] == [26, 25, 32]
    return run_cogmatch("--version", **installation).stdout.split("(")[1].split()[0]


@require_program("cc")
@pytest.mark.slow
def test_an_sdist_installs_and_runs_compiled(clone, tmp_path):
    assert (
        install_and_play(build_distribution("sdist", clone), tmp_path, COGMATCH_OPT_LEVEL="0") == "compiled"
    )


@require_program("git")
@pytest.mark.slow
def test_with_no_c_compiler_a_git_url_installs_and_runs_interpreted(clone, tmp_path):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for arguments in ["init"], ["add", "."], [*identity, "commit", "-m", "test"]:
        run_command("git", *arguments, cwd=clone)
    assert install_and_play(f"git+{clone.as_uri()}", tmp_path, CC="no-such-compiler") == "interpreted"


def test_a_clone_without_symlinks_builds_a_wheel_that_omits_an_earlier_builds_files(clone, tmp_path):
    replace_symlinks_with_text(clone)
    stale_module = clone / "build/lib/cogmatch/removed.py"
    stale_module.parent.mkdir(parents=True)
    stale_module.touch()
    wheel = build_distribution("wheel", clone, COGMATCH_INTERPRETED="1")
    with zipfile.ZipFile(wheel) as archive:
        assert "cogmatch/removed.py" not in archive.namelist()
    assert install_and_play(wheel, tmp_path) == "interpreted"
