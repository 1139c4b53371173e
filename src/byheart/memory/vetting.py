"""What every reader does before it shows notes: take the current version, and add the marks."""

from collections.abc import Iterable

from byheart.memory.context import Context
from byheart.memory.recalling import Found
from byheart.memory.stored import Stored
from byheart.memory.succession import current_version, superseded_among


def vetted(
    context: Context,
    notes: Iterable[Found | Stored],
    count: int | None = None,
    *,
    seek_rivals: bool = False,
) -> list[Found]:
    found = [Found(one) if isinstance(one, Stored) else one for one in notes]
    retired = superseded_among(context, (one.stored for one in found))
    current = {}
    for one in found:
        if one.stored.id not in retired:
            current.setdefault(one.stored.id, one)
        elif stored := current_version(context, one.stored):
            current.setdefault(stored.id, Found(stored))
    return list(current.values())[:count]
