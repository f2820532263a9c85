"""Validation and schemas for messages, files and the arena's API."""
