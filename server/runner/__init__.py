"""Starts local bots, each in a process of its own, and plays matches with them."""
