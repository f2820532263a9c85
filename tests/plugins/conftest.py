import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, TIMEOUT_SECONDS


@pytest.fixture(scope="session")
def plugin_environment(tmp_path_factory):
    """Install the example game in a temporary directory, and return the variables that make it importable."""
    directory = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "examples/common-pot", directory / "source")  # A build writes beside it.
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", directory / "site"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, source], check=True, timeout=TIMEOUT_SECONDS
    )
    shutil.rmtree(source)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory / "site"), os.getenv("PYTHONPATH")]))}
