"""Serves a single match or replay, and saves its outputs."""
