"""The formats of one match: its config, results, replay and transcripts."""
