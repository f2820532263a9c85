"""The commands that run an arena or call its API."""
