"""Copies an arena's public pages into a static site."""
