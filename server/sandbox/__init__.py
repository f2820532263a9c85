"""Runs untrusted bots under bubblewrap. docs/uploads.md has the threat model."""
