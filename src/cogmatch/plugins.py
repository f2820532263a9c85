"""Finds games through the `cogmatch.games` entry-point group, and imports each part on first use.

Scanning the installed packages takes longer than the rest of a bot's imports. A bundled game is therefore
found without a scan, and no plug-in can replace it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

ENTRY_POINT_GROUP = "cogmatch.games"
NAME_PATTERN = r"(?=.{1,40}$)[a-z][a-z0-9]*(-[a-z0-9]+)*"

type PartName = Literal["game", "models"]
_PART_TYPES: dict[PartName, str] = {
    "game": "cogmatch.engine.game:Game",
    "models": "cogmatch.protocol.games.models:GameModels",
}


@dataclass(frozen=True, kw_only=True)
class GamePlugin:
    """The object that an entry point names. The entry point's name is the game's name."""

    game: str
    """The `module:attribute` path of the `Game`."""
    models: str
    """The `module:attribute` path of the `GameModels`. It is separate because it imports pydantic."""
    viewer: Path | None = None
    """A directory whose `index.js` exports the viewer module as `game`."""
    starters: Sequence[Path] = ()
    """The bots that `cogmatch new` copies, one per language. A file's suffix gives its language."""


class GamePluginError(KeyError):
    """A game cannot be loaded. As a KeyError, it makes the game absent from a registry."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)

    def __str__(self) -> str:
        return f"cannot load the game {self.args[0]!r}: {self.args[1]}"


class UnknownGameError(GamePluginError):
    def __init__(self, name: str) -> None:
        super().__init__(name, "no installed package defines it")


def _describe_bundled_game(package: str) -> GamePlugin:
    clients = Path(__file__).with_name("clients")
    return GamePlugin(
        game=f"cogmatch.engine.{package}:GAME",
        models=f"cogmatch.protocol.games.{package}:MODELS",
        viewer=clients / "viewer/app/games" / package.replace("_", "-"),
        starters=[clients / f"starters/{package}{suffix}" for suffix in (".py", ".js", ".rs")],
    )


FACTORY_COMMONS = _describe_bundled_game("factory_commons")
FRUIT_MARKET = _describe_bundled_game("fruit_market")
BUNDLED_GAMES = {
    "factory-commons": f"{__name__}:FACTORY_COMMONS",
    "fruit-market": f"{__name__}:FRUIT_MARKET",
}
"""A copy of this package's own entry points in pyproject.toml."""


class GameRegistry[T](Mapping[str, T]):
    """One part of every game, by game name. Iteration logs and omits the games that cannot be loaded."""

    def __init__(self, part_name: PartName) -> None:
        self._part_name = part_name
        self.cache: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self.cache:
            self.cache[name] = _load_part(name, self._part_name)
        return self.cache[name]

    def __contains__(self, name: object) -> bool:
        return any(name == known_name for known_name in self)

    def __iter__(self) -> Iterator[str]:
        yield from BUNDLED_GAMES
        yield from _list_external_games()

    def __len__(self) -> int:
        return len(BUNDLED_GAMES) + len(_list_external_games())


def load_plugin(name: str) -> GamePlugin:
    """Raise GamePluginError if the plug-in is missing, ambiguous or broken."""
    if name in BUNDLED_GAMES:
        target = BUNDLED_GAMES[name]
    else:
        if not (packages := _scan_entry_points().get(name)):
            raise UnknownGameError(name)
        if len(packages) > 1:
            names = " and ".join(sorted(packages.values()))
            raise GamePluginError(name, f"the packages {names} each define it; uninstall all but one")
        if not re.fullmatch(NAME_PATTERN, name):
            raise GamePluginError(name, "a name is up to 40 lowercase letters, digits and single hyphens")
        (target,) = packages
    plugin: GamePlugin = _import_instance(name, target, GamePlugin)
    return plugin


def check_plugin(name: str) -> None:
    """Load every Python part of an external game, and raise like `load_plugin` if one fails."""
    if name not in BUNDLED_GAMES:
        for part_name in _PART_TYPES:
            _load_part(name, part_name)


def _load_part(name: str, part_name: PartName) -> Any:
    target = getattr(load_plugin(name), part_name)
    part = _import_instance(name, target, _import_attribute(_PART_TYPES[part_name]))
    if part_name == "game" and part.name != name:
        raise GamePluginError(
            name, f"{target} has the name {part.name!r}, which differs from its entry point"
        )
    return part


def _import_instance(name: str, target: str, expected_type: type) -> Any:
    try:
        value = _import_attribute(target)
    except (Exception, SystemExit) as error:
        raise GamePluginError(name, f"importing {target} raised {type(error).__name__}: {error}") from error
    if not isinstance(value, expected_type):
        raise GamePluginError(name, f"{target} is a {type(value).__name__}, not a {expected_type.__name__}")
    return value


def _import_attribute(target: str) -> Any:
    module_name, _, attribute = target.partition(":")
    module = import_module(module_name.strip())
    return getattr(module, attribute.strip()) if attribute else module


@cache
def _scan_entry_points() -> dict[str, dict[str, str]]:
    """Return {game name: {`module:attribute` target: package name}}."""
    from importlib.metadata import entry_points

    games: dict[str, dict[str, str]] = {}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        package = entry_point.dist.name if entry_point.dist else entry_point.value
        games.setdefault(entry_point.name, {})[entry_point.value] = package
    return games


@cache
def _list_external_games() -> list[str]:
    import logging

    logger, names = logging.getLogger(__name__), []
    for name, packages in sorted(_scan_entry_points().items()):
        if name in BUNDLED_GAMES:
            for target in packages.keys() - {BUNDLED_GAMES[name]}:
                logger.warning(
                    "ignoring the game %r of %s: a bundled game has that name", name, packages[target]
                )
            continue
        try:
            check_plugin(name)
        except GamePluginError as error:
            logger.warning("%s", error)
        else:
            names.append(name)
    return names
