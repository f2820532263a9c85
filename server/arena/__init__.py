"""The arena: many matches at once, remote bots, a ladder and tournaments, on one node or many."""
