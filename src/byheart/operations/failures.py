"""What a caller is told when a call fails, on any surface."""

import logging

from byheart.errors import ByheartError

log = logging.getLogger(__name__)


def failure_text(error: Exception, what: str) -> str:
    """A failure that nobody foresaw is also logged, with its traceback."""
    if isinstance(error, ByheartError):
        return str(error)
    log.error("%s failed", what, exc_info=error)
    return f"byheart failed with {error!r}. Run `byheart doctor`."
