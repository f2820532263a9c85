"""Estimates and ratings: pure functions of match results, with no I/O and no clock.

`estimates` does not need NumPy.
"""
