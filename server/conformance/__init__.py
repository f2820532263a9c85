"""Tests a bot's conformance to the seat protocol, in normal matches and under injected faults."""
