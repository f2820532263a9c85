"""Plain data that the arena's layers share."""
