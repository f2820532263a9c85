"""Common Pot: each day, every seat gives part of a secret wage to a pot, which is doubled and shared."""

from pathlib import Path

from cogmatch.plugins import GamePlugin

PLUGIN = GamePlugin(
    game="common_pot.game:GAME",
    models="common_pot.models:MODELS",
    viewer=Path(__file__).with_name("viewer"),
    starters=[Path(__file__).with_name("starters") / name for name in ("bot.py", "bot.js")],
)
