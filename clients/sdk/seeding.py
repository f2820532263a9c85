"""Seeds the global random generators for one match."""

import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

NUMPY_RANDOM = "numpy.random"


class RandomSeeder:
    """Seeds `random`, and `numpy.random` as soon as the bot imports it, without importing it."""

    def __init__(self) -> None:
        self._seed: str | None = None
        sys.meta_path.insert(0, self)

    def set_seed(self, seed: str | None) -> None:
        """None takes the seed from the operating system."""
        self._seed = seed
        random.seed(seed)
        if module := sys.modules.get(NUMPY_RANDOM):
            self._seed_numpy(module)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name != NUMPY_RANDOM or not (spec := PathFinder.find_spec(name, path)):
            return None
        seed_numpy = self._seed_numpy

        class SeedingLoader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                seed_numpy(module)

        spec.loader = SeedingLoader(name, str(spec.origin))
        return spec

    def _seed_numpy(self, module: ModuleType) -> None:
        module.seed(random.Random(self._seed and f"numpy/{self._seed}").getrandbits(32))
