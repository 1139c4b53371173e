"""Failures that users can act on. Each message names the cause and the next step."""


class ByheartError(Exception):
    """A failure that is shown to users without a traceback.

    Its message names arguments and operations in backticks, as `top_k`, `scope=user` or
    `track(action=list)`, and the command line rewords them as its own options and commands.
    """


class InvalidInput(ByheartError, ValueError):
    """An argument or setting is missing, malformed or past a limit."""


class NotFound(ByheartError, LookupError):
    """Nothing that the caller may see has this id or name."""


class NotAllowed(ByheartError):
    """The caller's rights, or the folder's policy, forbid the call."""


class EditConflict(ByheartError):
    """An edit was made from an outdated view of a field that it changes."""

    def __init__(self, message: str, conflicts: list[dict[str, object]]) -> None:
        super().__init__(message)
        self.conflicts = conflicts
        """For each such `field`, its `current` value and `yours`."""


class StoreError(ByheartError):
    """The store cannot be opened, read or written."""


class StoreUnreachable(StoreError):
    """The store's server is down or silent. A write may have landed, and is harmless to repeat."""


class IndexBehind(StoreError):
    """The index in a database needs longer to catch up than a call may wait. It continues."""


class Conflict(StoreError):
    """Another writer changed the record first."""


class CursorLost(StoreError):
    """The cursor belongs to another history, as after a restore. Read again from the start."""


class ModelUnavailable(ByheartError):
    """The model is not on this machine, or cannot be fetched or run."""
