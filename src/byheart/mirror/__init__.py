"""A local copy of a remote store, for quick reads, private records and use during an outage."""

CALL_SECONDS = 10.0
"""How long a call waits for a database that answers, but has many changes to send."""
