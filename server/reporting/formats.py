"""Number formats."""

from cogmatch.protocol.api.arena import Estimate


def format_estimate(estimate: Estimate | None, signed: bool = False, digits: int = 1) -> str:
    if estimate is None:
        return "–"
    margin = "?" if estimate.margin is None else f"{estimate.margin:.{digits}f}"
    return f"{estimate.value:{'+' if signed else ''}z.{digits}f} ± {margin}"


def format_percent(fraction: float) -> str:
    """Only exactly 0 is formatted as 0%."""
    return "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"
