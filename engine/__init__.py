"""The rules of every game. No I/O and no clock."""

from cogmatch.engine import features
from cogmatch.engine.game import Game
from cogmatch.plugins import GameRegistry

GAMES = GameRegistry[Game]("game")
COMPILED = not features.__file__.endswith(".py")
