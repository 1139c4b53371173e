"""What callers send, made fit to store: within the limits, with no secrets."""

from pathlib import PureWindowsPath

from byheart import limits
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.drafts import masked

TITLE_CHARACTERS = 500
CONTENT_CHARACTERS = 100_000
STATUS_CHARACTERS = 2000
STATUS_LINES = 100
TASKS_AT_ONCE = 1000


def safe_text(context: Context, field: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise InvalidInput(f"{field}: is past the limit of {limit:,} characters. Shorten it.")
    safe: str = masked(context, text)
    return safe


def safe_line(context: Context, field: str, text: str, limit: int) -> str:
    """On one line, so that it cannot pose as another entry of a list."""
    return " ".join(safe_text(context, field, text, limit).split())


def safe_title(context: Context, title: str, field: str = "title") -> str:
    if safe := safe_line(context, field, title, TITLE_CHARACTERS):
        return safe
    raise InvalidInput(f"{field}: is empty. Say in a few words what is to be done.")


def safe_feature(context: Context, feature_id: str) -> str:
    safe = safe_line(context, "feature_id", feature_id, limits.LABEL_CHARACTERS)
    check_feature(safe)
    return safe.rstrip("/ ")


def check_feature(feature_id: str) -> None:
    path = PureWindowsPath(feature_id)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts or "\0" in feature_id:
        raise InvalidInput(
            "feature_id: names a folder inside a spec folder, such as `login`. "
            "It cannot be an absolute path or hold `..`."
        )
