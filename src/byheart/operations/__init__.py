"""Every operation, declared once. The MCP tools, the commands and the library derive from these."""
