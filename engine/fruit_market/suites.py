"""The scenario suites. To change a scenario or one of its bots, add a version."""

from typing import Final

from cogmatch.engine.game import Scenario, Suite

SUITES: Final[dict[int, Suite]] = {
    1: Suite(
        reference_bots=("hauler", "homesteader", "mirror", "barterer", "contrarian", "haggler"),
        scenarios={
            "visitor-haulers": Scenario(("hauler",), 1, (15.0, 107.96)),
            "visitor-barterers": Scenario(("barterer",), 1, (15.0, 120.92)),
            "visitor-contrarians": Scenario(("contrarian",), 1, (15.02, 111.6)),
            "visitor-hagglers": Scenario(("haggler",), 1, (51.99, 116.71)),
            "visitor-mixed": Scenario(
                ("hauler", "barterer", "contrarian"), 1, (52.58, 119.09), "open-market"
            ),
            "resident-homesteaders": Scenario(("homesteader",), 5, (52.26, 107.41)),
            "resident-contrarians": Scenario(("contrarian",), 5, (50.6, 111.88)),
            "resident-hagglers": Scenario(("haggler",), 5, (37.05, 113.89), "deep-rivers"),
            "self-play": Scenario((), 8, (52.3, 120.97)),
        },
    )
}
