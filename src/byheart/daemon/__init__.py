"""The long-lived processes: the per-user daemon, and the HTTP server."""
