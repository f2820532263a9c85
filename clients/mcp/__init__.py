"""An MCP server through which an agent plays one seat."""
