"""Counts what this process has asked of stores on servers, so that no traffic is hidden."""

import threading

_lock = threading.Lock()
_requests = 0


def count_request() -> None:
    global _requests
    with _lock:
        _requests += 1


def requests_made() -> int:
    """Failed ones too. For a database, one read or write counts once, whatever its driver sends."""
    return _requests
