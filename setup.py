"""Builds the package, and compiles the engine with mypyc.

The engine runs interpreted in an editable install, if COGMATCH_INTERPRETED is set, or if compilation fails.
"""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE_DIRECTORY = Path("src/cogmatch")
LINKED_PACKAGES = ["engine", "protocol", "clients", "server"]
COMPILED_PATTERNS = ["engine/**/*.py", "protocol/games/fruit_market/frames.py"]
# pydantic reads these modules' annotations, which mypyc would erase.
NEVER_COMPILED = {"__init__.py", "game.py", "shapes.py"}


class OptionalBuildExt(build_ext):
    """Builds every extension or none, because a partly compiled engine cannot be imported."""

    def run(self) -> None:
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            for output in self.get_outputs():
                Path(output).unlink(missing_ok=True)
            self.extensions = []
            self.warn(f"the engine will run interpreted, because compilation failed: {error}")


class PruningBuild(build):
    """Deletes what earlier builds left in `build_lib`, which would put removed modules into the wheel."""

    def run(self) -> None:
        super().run()
        commands = map(self.get_finalized_command, self.get_sub_commands())
        outputs = {Path(output) for command in commands for output in command.get_outputs()}
        for directory, _, file_names in Path(self.build_lib).walk():
            for path in {directory / name for name in file_names} - outputs:
                path.unlink()


def restore_symlinks() -> None:
    """Replace the text files that Git checks out for symlinks under core.symlinks=false."""
    for name in LINKED_PACKAGES:
        link = PACKAGE_DIRECTORY / name
        if not link.is_dir():
            link.unlink(missing_ok=True)
            link.symlink_to(Path("../..", name))


def create_extensions() -> list[Extension]:
    if "bdist_wheel" not in sys.argv or os.environ.get("COGMATCH_INTERPRETED"):
        return []
    from mypyc.build import mypycify

    modules = [path for pattern in COMPILED_PATTERNS for path in PACKAGE_DIRECTORY.glob(pattern)]
    sources = sorted(str(path) for path in modules if path.name not in NEVER_COMPILED)
    return mypycify(
        [
            "--config-file=",
            "--no-site-packages",
            "--ignore-missing-imports",
            "--follow-imports=silent",
            *sources,
        ],
        opt_level=os.environ.get("COGMATCH_OPT_LEVEL", "3"),
        debug_level="0",
        group_name="cogmatch.engine.native",
    )


restore_symlinks()
setup(ext_modules=create_extensions(), cmdclass={"build": PruningBuild, "build_ext": OptionalBuildExt})
