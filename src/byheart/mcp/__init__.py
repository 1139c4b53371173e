"""The MCP server, built on the official SDK."""

from byheart.relay.tuning import importing

with importing():  # the SDK declares some 500 models, which no garbage collection need walk
    import mcp.server.lowlevel  # noqa: F401
