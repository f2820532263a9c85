"""The rules of Fruit Market in English, with one config's numbers."""

from cogmatch.engine.fruit_market.rules import Rules
from cogmatch.protocol.games.fruit_market.orders import NOTES_LIMIT, SAY_LIMIT
from cogmatch.protocol.games.models import WIN_CONDITION


def describe_rules(rules: Rules) -> dict[str, str]:
    has_rivers = rules.rivers == 2
    return {
        "game": (
            "You are one of 8 cogs: four farm apples, four farm bananas, and each craves the other fruit. "
            f"There are {rules.rounds} rounds of {rules.ticks_per_round} ticks. Before each round all give "
            "one order at once, and a fixed routine then walks each cog through it. Cogs cannot talk. You "
            f"see the cogs, their offers and the ripe trees within {rules.view_radius} cells, and the "
            "latest trades anywhere."
        ),
        "scoring": (
            f"Eating your craved fruit scores {rules.crave_score}, and eating your own {rules.own_score}. "
            f"Fruit left uneaten scores nothing. {WIN_CONDITION}"
        ),
        "harvest": (
            f"A pick of your own fruit gives {rules.yield_own} and takes {rules.harvest_cooldown_own} "
            f"ticks; a pick of the craved fruit gives {rules.yield_other} and takes "
            f"{rules.harvest_cooldown_other}. A pick costs 1 stamina and leaves the tree bare for "
            f"{rules.regrow_ticks} ticks. You can hold {rules.inv_cap} of each fruit."
        ),
        "trade": (
            f"Two cogs within {rules.trade_radius} cells trade when their offers mirror exactly: each gives "
            "the very fruit and quantity that the other wants, so a better price does not match. Each must "
            "hold what it gives and have room for what it gets. An offer stands until it trades or you "
            "change it, and you trade once a round at most."
        ),
        "water": (
            f"A step on land takes {rules.move_cooldown} ticks and {rules.move_stamina_land} stamina. "
            + (
                f"A step onto water takes {rules.water_move_cooldown} ticks and "
                f"{rules.move_stamina_water} stamina, and waits until you can pay."
                if has_rivers
                else "This board has no water."
            )
        ),
        "hunger": (
            f"Hunger runs from 100 (full) to 0 (starving). It starts at {rules.hunger0} and falls by 1 "
            f"every {rules.hunger_drain_period} ticks. Above 0 you regain 1 stamina every "
            f"{rules.stamina_regen_period} ticks, up to 100; at 0 you lose {rules.starve_drain} a tick. "
            "With no stamina you cannot walk or pick, but still eat and trade. The game ends early if all "
            "are starving and out of stamina."
        ),
        "eat": (
            f"You eat one fruit that your order allows every {rules.eat_cooldown} ticks, even when full. "
            f"Craved fruit restores {rules.crave_nutrition} hunger, and your own {rules.own_nutrition}."
        ),
        "geography": (
            "From the wall inwards lie the orchard of apple trees, "
            + ("a river, the market, another river" if has_rivers else "the market")
            + " and the island of banana trees. You start among your own trees. The market's stalls, "
            "north, east, south and west, are only places to meet: trades happen anywhere."
        ),
        "jobs": (
            "harvest picks the order's fruit, your own by default. trek picks your craved fruit. market "
            "walks to the order's stall, the cheapest to reach by default, and waits. rest stands still."
            + (" The routine walks around other cogs." if rules.avoid_collisions else "")
        ),
        "order": (
            'An order is a JSON object such as {"job": "market", "stall": "north", "eat": "crave", "offer": '
            '{"give": {"fruit": "apple", "n": 1}, "want": {"fruit": "banana", "n": 1}}}. job is required: '
            "harvest, trek, market or rest. fruit is apple or banana. eat is crave (craved fruit only), any "
            "(the default; craved fruit first) or none. offer names two different fruits, each n from 1 to "
            f"{rules.offer_max}; null withdraws your offer, and leaving it out keeps it. Only spectators "
            f"read your say ({SAY_LIMIT} characters). Your notes ({NOTES_LIMIT} characters) come back to "
            "you alone, for one round."
        ),
    }
