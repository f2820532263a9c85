"""The scenario suites. To change a scenario or one of its bots, add a version."""

from typing import Final

from cogmatch.engine.game import Scenario, Suite

SUITES: Final[dict[int, Suite]] = {
    1: Suite(
        reference_bots=("steward", "stripper", "freerider", "reciprocator", "enforcer"),
        scenarios={
            "visitor-stewards": Scenario(("steward",), 1, (15.0, 35.0)),
            "visitor-reciprocators": Scenario(("reciprocator",), 1, (11.0, 27.67)),
            "visitor-enforcers": Scenario(("enforcer",), 1, (8.0, 26.0), "fragile-plant"),
            "visitor-freeriders": Scenario(("freerider",), 1, (9.33, 24.67)),
            "resident-freerider": Scenario(("freerider",), 2, (7.5, 13.0)),
            "resident-stripper": Scenario(("stripper",), 2, (0.0, 5.0)),
            "resident-enforcer": Scenario(("enforcer",), 2, (3.33, 27.67), "either-or"),
            "self-play": Scenario((), 3, (5.0, 27.67)),
        },
    )
}
