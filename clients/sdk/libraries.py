"""Distinguishes installed libraries from a bot's own files."""

import os

import cogmatch

LIBRARY_PREFIXES = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(cogmatch.__file__) + os.sep)


def is_library_path(path: str) -> bool:
    """Whether `path` is inside the standard library, an installed package or cogmatch."""
    return path.startswith(LIBRARY_PREFIXES) or "/site-packages/" in path or "/dist-packages/" in path
