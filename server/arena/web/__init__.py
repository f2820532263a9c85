"""The arena's HTTP and WebSocket layer: the API, the pages and the lobby."""
