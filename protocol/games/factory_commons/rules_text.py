"""The rules of Factory Commons in English, with one config's numbers."""

from cogmatch.engine.factory_commons.rules import Rules
from cogmatch.protocol.games.factory_commons.orders import NOTES_LIMIT, SAY_LIMIT
from cogmatch.protocol.games.models import WIN_CONDITION


def describe_rules(rules: Rules) -> dict[str, str]:
    return {
        "game": (
            f"You are one of {rules.num_agents} cog(s) sharing one machine for {rules.shifts} shifts of "
            f"{rules.ticks_per_shift} ticks. Before each shift all pick a job at once, and a fixed routine "
            "then walks each cog through it. The whole floor is public, and nothing is random."
        ),
        "scoring": (
            "Your score is the bananas you have eaten plus those you have banked by stripping. "
            f"{WIN_CONDITION} Pressing and fixing earn nothing by themselves."
        ),
        "cubes": (
            f"A pink belt and a blue belt each bring a cube every {rules.dispense_period} ticks. A cog "
            f"carries one cube at a time, at {rules.move_cooldown} tick(s) a step, to the hopper of its "
            f"colour, which holds {rules.hopper_cap}. Cogs block each other, and lower slots move first."
            + (
                " The routine walks around other cogs, and fetches no cube for a full hopper."
                if rules.avoid_collisions
                else ""
            )
        ),
        "press": (
            f"A press needs integrity {rules.press_floor} or more and uses one pink and one blue cube from "
            f"the hoppers. It costs {rules.press_wear} integrity, keeps the machine busy for "
            f"{rules.press_cooldown} ticks, and drops the band's yield on the chute for anyone to eat."
        ),
        "bananas": (
            "A cog on the chute eats all that lies on its cell, whatever its job. Each of the 3 chute "
            f"cells holds {rules.cell_banana_cap}, any more are wasted, and a banana rots after "
            f"{rules.banana_lifetime} ticks."
        ),
        "strip": (
            f"A strip needs integrity {rules.strip_floor} or more and uses one cube from the fuller hopper. "
            f"The stripper alone banks the band's yield. It costs {rules.strip_wear} integrity and "
            f"{rules.strip_cap_loss} cap, and keeps the machine busy for {rules.strip_cooldown} ticks."
        ),
        "fix": (
            f"A fix uses a cube carried to the bay. It restores {rules.repair_gain} integrity, up to the "
            f"cap, and keeps the machine busy for {rules.repair_cooldown} ticks."
        ),
        "rust": (
            f"Rust takes 1 integrity every {rules.rust_period} ticks."
            if rules.rust_period
            else "There is no rust in this game."
        ),
        "bands": (
            "Integrity just before an operation sets its yield, by the first band that fits: PRIME (75 or "
            f"more) yields 4, WORN (40 or more) 3, FAILING ({rules.press_floor} or more) 1, CRITICAL "
            f"({rules.strip_floor} or more) 1 to a strip and nothing to a press, and SEIZED nothing."
        ),
        "cap": (
            "Integrity and its cap both start at 100. Only strips lower the cap, never below "
            f"{rules.cap_min}, and nothing raises it. With a cap under {rules.press_floor} the machine is "
            "SCRAP: it never presses or strips again, and the game ends once no banana is left."
        ),
        "either_or": (
            "true - the first press (mode cycle) bars all strips, and the first strip (mode override) "
            "bars all presses, for the rest of the game."
            if rules.either_or
            else "false - presses and strips may be mixed freely."
        ),
        "jobs": (
            "operate fetches cubes to the hoppers, presses when both have one, and goes to eat when its "
            f"hands are empty and the chute has {rules.eat_trigger} bananas; it never repairs, so it waits "
            "in vain at a machine too worn to press. strip fetches cubes and strips. maintain fetches "
            "cubes and fixes, and operates while integrity is at the cap. eat waits on the chute and "
            "eats. idle stands still."
        ),
        "order": (
            'An order is a JSON object such as {"job": "operate", "cube": "any", "say": "", "notes": ""}. '
            "job is required: operate, strip, maintain, eat or idle. cube is the colour to fetch: pink, "
            f"blue or any (the scarcer). All seats read your say ({SAY_LIMIT} characters) before the next "
            f"shift. Your notes ({NOTES_LIMIT} characters) come back to you alone, for one shift."
        ),
    }
