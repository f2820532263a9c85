"""One step for each version of the database. A step that has been released never changes."""
