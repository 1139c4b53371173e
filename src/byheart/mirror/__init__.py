"""A remote store behind a local copy: quick reads, private records, and life during an outage."""

CALL_SECONDS = 10.0
"""How long a call waits for a database that answers, but has much to tell."""
