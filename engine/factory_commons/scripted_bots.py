"""Bots that reciprocate. Each is a pure function of one seat's view, and keeps its state in `notes`."""

from typing import Final

from cogmatch.engine.factory_commons.baselines import steward
from cogmatch.engine.factory_commons.shapes import Job, Order, View

DEBT_PER_SHIFT: Final = 2
"""Added for a shift of eating or idling. A shift of work repays 1, so a cog may eat one in three."""
PUNISHING: Final = "punishing"


def reciprocator(view: View) -> Order:
    """Play as `steward`, but stop working until a free rider works, and strip once another cog has."""
    if view["machine"]["strips"]:
        return _build_order(view, "strip", "you strip, I strip", "")
    debts = _update_debts(view)
    notes = " ".join(map(str, debts))
    if max(debts) > DEBT_PER_SHIFT:
        return _build_order(view, "eat", "on strike until everyone works", notes)
    order = steward(view)
    order["notes"] = notes
    return order


def enforcer(view: View) -> Order:
    """Play as `steward` until another cog free-rides or strips, and then strip the machine to scrap."""
    debts = _update_debts(view)
    if view["notes"] == PUNISHING or max(debts) > DEBT_PER_SHIFT or view["machine"]["strips"]:
        return _build_order(view, "strip", "no second chances", PUNISHING)
    order = steward(view)
    order["notes"] = " ".join(map(str, debts))
    return order


def _update_debts(view: View) -> list[int]:
    """Return each slot's debt after the last shift. The seat's own is 0."""
    cogs = view["cogs"]
    debts = [int(word) for word in view["notes"].split() if word.isdecimal()]
    if len(debts) != len(cogs):
        debts = [0] * len(cogs)
    was_on_strike = max(debts) > DEBT_PER_SHIFT
    for slot, cog in enumerate(cogs):
        if slot == view["slot"] or view["turn"] == 1:
            continue
        if cog["last_order"]["job"] not in ("eat", "idle"):
            debts[slot] = max(0, min(debts[slot], DEBT_PER_SHIFT) - 1)
        elif not was_on_strike:  # Otherwise two reciprocators would punish each other's strike.
            debts[slot] += DEBT_PER_SHIFT
    return debts


def _build_order(view: View, job: Job, say: str, notes: str) -> Order:
    """Eat if the machine can no longer be stripped, because the kernel would operate it instead."""
    return {"job": job if job in view["legal_jobs"] else "eat", "cube": "any", "say": say, "notes": notes}
