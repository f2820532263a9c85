"""One match, with no sockets or clock: the state machine, and its faults, results and replay."""
