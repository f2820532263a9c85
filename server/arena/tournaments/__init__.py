"""Tournaments: a plan, split into batches that DBOS distributes among the nodes."""
