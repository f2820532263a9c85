"""Each game's protocol models, by game name."""

from cogmatch.plugins import GameRegistry
from cogmatch.protocol.games.models import GameModels

MODELS = GameRegistry[GameModels]("models")
