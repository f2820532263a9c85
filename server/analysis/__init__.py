"""Analyzes two bots as a social dilemma, by playing every mix of them."""
