"""The queries, with one module per entity. Each is a function of a connection, which `Store` runs."""
