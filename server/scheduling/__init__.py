"""Who plays in which slot.

Only `Random.random` is called, since Python guarantees its sequence from version to version.
"""
