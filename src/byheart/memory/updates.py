"""Keeps an edit that was made from an outdated view from undoing somebody else's.

An edit of a note, status, issue or task may give `seen`: fields as its maker read them. Fields are
compared one by one, so two edits of different fields both succeed.
"""

from collections.abc import Mapping
from typing import Any

from byheart.clipping import clipped
from byheart.errors import EditConflict, InvalidInput

Fields = Mapping[str, Any]

_QUOTED_CHARACTERS = 2000


def changed_fields(given: Fields, seen: Fields | None) -> dict[str, Any]:
    """The given fields, without those that were only sent back as they were read."""
    return {
        name: value
        for name, value in given.items()
        if not (seen and name in seen and _plain(seen[name]) == _plain(value))
    }


def refuse_lost_update(seen: Fields | None, old: Fields, new: Fields) -> None:
    """Refuse to go from `old` to `new` if that overwrites a value which differs from `seen`.

    Call it in the step that writes, with `old` as that step read it.
    """
    seen = seen or {}
    if unknown := seen.keys() - old.keys():
        raise InvalidInput(f"seen: has no field {min(unknown)!r:.80}. Use {', '.join(old)}.")
    conflicts = [
        {"field": name, "current": old[name], "yours": new[name]}
        for name in old
        if name in seen and _plain(old[name]) not in (_plain(seen[name]), _plain(new[name]))
    ]
    if conflicts:
        versions = "".join(
            f"\n{one['field']}, as it is now: {_quoted(one['current'])}"
            f"\n{one['field']}, in your edit: {_quoted(one['yours'])}"
            for one in conflicts
        )
        raise EditConflict(
            "It was changed after you read it, so nothing was saved. "
            f"Read it again, and make your edit on that version.{versions}",
            conflicts,
        )


def _plain(value: object) -> object:
    """Without the differences that a trip through JSON or a form makes."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.replace("\r\n", "\n") if isinstance(value, str) else value or ""


def _quoted(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
    return "(empty)" if value is None or not text else clipped(text, _QUOTED_CHARACTERS)
