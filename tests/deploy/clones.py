"""Copies of this clone, for tests that build, install or edit it."""

import re
import shutil

from tests.support import ROOT

BUILD_CONTEXT_PATHS = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
COMPOSE_PATHS = [".dockerignore", "Dockerfile", "docker-compose.yml", "docker", "bots/README.md"]
IGNORE_GENERATED_FILES = shutil.ignore_patterns("__pycache__", "node_modules", "*.egg-info")


def copy_paths(paths, directory):
    """Copy `paths`, which are relative to ROOT, into `directory`, and return it."""
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / path).is_dir():
            shutil.copytree(ROOT / path, directory / path, symlinks=True, ignore=IGNORE_GENERATED_FILES)
        else:
            shutil.copy2(ROOT / path, directory / path)
    return directory


def replace_symlinks_with_text(directory):
    """Reproduce a checkout with core.symlinks=false, the default of Git for Windows."""
    links = [path for path in directory.rglob("*") if path.is_symlink()]
    assert links
    for link in links:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))


def replace_in_compose_file(directory, old, new):
    """Replace the first occurrence of `old`."""
    path = directory / "docker-compose.yml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
