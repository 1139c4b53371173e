"""One ASGI app: REST, MCP over HTTP, the store's own routes and the dashboard."""
