"""What a caller is told when a call fails, on any surface."""

import logging

from byheart.errors import ByheartError, Conflict, ModelUnavailable, StoreError

log = logging.getLogger(__name__)


def failure_text(error: Exception, what: str, *, discreet: bool = False) -> str:
    """A failure that nobody foresaw is also logged, with its traceback.

    A discreet text names no file or database of this machine.
    """
    if discreet and not isinstance(error, Conflict) and (part := _failed_part(error)):
        log.error("%s failed: %s", what, error, exc_info=None if part != "code" else error)
        return f"The server's {part} failed. Try again, or ask its operator to read the log."
    if isinstance(error, ByheartError):
        return str(error)
    log.error("%s failed", what, exc_info=error)
    return f"byheart failed with {error!r}. Run `byheart doctor`."


def _failed_part(error: Exception) -> str | None:
    """None where the fault is the caller's."""
    if isinstance(error, StoreError):
        return "store"
    if isinstance(error, ModelUnavailable):
        return "model"
    return None if isinstance(error, ByheartError) else "code"
