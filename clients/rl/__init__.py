"""Reinforcement learning: each game as a PettingZoo or Gymnasium environment, and a policy as a bot."""

__all__ = ["as_bot", "make_vector_env", "parallel_env", "single_env"]

try:
    from cogmatch.clients.rl.policy import as_bot  # noqa: I001 (first, as it needs only NumPy)
    from cogmatch.clients.rl.parallel import parallel_env
    from cogmatch.clients.rl.single import single_env
    from cogmatch.clients.rl.vector import make_vector_env
except ModuleNotFoundError as error:
    _missing_module = str(error.name).partition(".")[0]
    if _missing_module not in ("numpy", "gymnasium", "pettingzoo"):
        raise

    def __getattr__(name: str) -> object:
        """The error is deferred, so that `as_bot` works with only NumPy, as on an arena."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        raise ModuleNotFoundError(
            f"cogmatch.clients.rl.{name} needs {_missing_module}, which comes with the rl extra. "
            'In the cogmatch directory, run: pip install ".[rl]"',
            name=_missing_module,
        )
