"""The long-running components of a node."""
