"""HTTP and WebSocket connections with limits, and stop signals. The only package that imports uvicorn."""
