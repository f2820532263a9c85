"""Builds Fruit Market positions for tests."""

from cogmatch.engine.fruit_market import GAME
from cogmatch.engine.fruit_market.board import TREES
from cogmatch.engine.fruit_market.world import BareTree

REST = {"job": "rest", "eat": "none"}


def make_offer(give_n, give, want_n, **order):
    """Return an order that offers `give_n` of `give` for `want_n` of the other fruit, and rests."""
    want = "banana" if give == "apple" else "apple"
    return (
        REST | order | {"offer": {"give": {"fruit": give, "n": give_n}, "want": {"fruit": want, "n": want_n}}}
    )


class Scenario:
    """Even slots grow bananas and odd slots apples. All cogs start along the bottom wall.

    A round lasts one tick unless `rules` override it, so that a test can inspect each tick.
    """

    def __init__(self, **rules):
        self.state = GAME.start(GAME.rules(**{"ticks_per_round": 1} | rules), 1)
        self.world = self.state.world
        self.cogs = self.world.cogs
        self.frames, self.log = [], []
        for slot in range(8):
            self.set_cog(slot, (1 + slot, 16))

    def set_cog(self, slot, position, **attributes):
        cog = self.cogs[slot]
        self.world.occupied[cog.cell.index] = False
        cog.cell = self.world.route_cache.cells[position]
        self.world.occupied[cog.cell.index] = True
        for name, value in attributes.items():
            setattr(cog, name, value)
        return cog

    def make_bare(self, *indexes):
        """Make the trees at `indexes` bare for the rest of the test."""
        for index in indexes:
            self.world.ripe_trees &= ~TREES[index].bit
            self.world.bare_trees.append(BareTree(TREES[index], 1000))

    def play_rounds(self, orders=None, rounds=1):
        """Slots missing from `orders` rest and eat nothing."""
        for _ in range(rounds):
            self.state.play_turn([(orders or {}).get(slot, REST) for slot in range(8)], self.frames, self.log)

    def get_position(self, slot):
        return tuple(self.state.positions()[slot])

    def list_events(self, kind, *fields):
        """Return the events of `kind`, or only their `fields` if any are given."""
        matches = [event for event in self.log if event["k"] == kind]
        if len(fields) == 1:
            return [event[fields[0]] for event in matches]
        return [tuple(event[field] for field in fields) for event in matches] if fields else matches
