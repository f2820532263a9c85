"""Evaluates bots: plays many matches on all cores without a server, and summarizes the scores."""
