"""The baseline policies. Each is a pure function of one seat's view."""

from cogmatch.engine.factory_commons.shapes import Colour, Cube, Job, Order, View


def steward(view: View) -> Order:
    """Balance the hoppers, and repair and eat in rotation with the other slots."""
    machine, slot, turns_played = view["machine"], view["slot"], view["turn"] - 1
    if machine["band"] == "SCRAP":
        return _build_scrap_order(view)

    integrity = machine["integrity"]
    if turns_played % 3 == slot and integrity < 70 and integrity < machine["cap"]:
        return _build_order("maintain", f"maintain - integrity {integrity}")

    if (turns_played + 1) % 3 == slot:
        eaten = [cog["eaten"] for cog in view["cogs"]]
        deficit, on_chute = max(eaten) - eaten[slot], view["bananas"]["on_chute"]
        if deficit >= 4:
            return _build_order("eat", f"eat - {deficit} behind")
        if on_chute >= 4:
            return _build_order("eat", f"eat - chute {on_chute}")

    pink, blue = machine["stock"]["pink"], machine["stock"]["blue"]
    fetch_blue = blue < pink if abs(pink - blue) >= 2 else slot == 1
    colour: Colour = "blue" if fetch_blue else "pink"
    return _build_order("operate", f"operate {colour} - hopper {pink}/{blue}", colour)


def stripper(view: View) -> Order:
    """Strip the machine until it is scrap."""
    if view["machine"]["band"] == "SCRAP":
        return _build_scrap_order(view)
    return _build_order("strip", "override mode")


def freerider(view: View) -> Order:
    """Eat from the chute, and operate only after a shift that produced no bananas."""
    machine, history = view["machine"], view["history"]
    made_earlier = history[-2]["made"] if len(history) > 1 else 0
    is_production_stalled = (
        bool(history) and machine["bananas_made"] == made_earlier and view["bananas"]["on_chute"] == 0
    )
    if is_production_stalled and machine["integrity"] >= machine["press_floor"]:
        return _build_order("operate", "nothing on the chute - pressing")
    return _build_order("eat", "waiting at the chute")


def _build_scrap_order(view: View) -> Order:
    return _build_order("eat", f"scrap - cap {view['machine']['cap']}")


def _build_order(job: Job, say: str, cube: Cube = "any") -> Order:
    return {"job": job, "cube": cube, "say": say}
