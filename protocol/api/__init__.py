"""The models of the arena's API, and the files that describe tournaments, competitions and rosters."""
