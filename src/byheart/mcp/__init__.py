"""The MCP surface, on the official SDK."""

from byheart.mcp.sdk import import_server

import_server()
