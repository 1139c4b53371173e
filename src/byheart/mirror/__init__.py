"""A remote store behind a local copy: quick reads, private records, and life during an outage."""
