"""What an index makes of a page of the store's changes."""

from byheart.records import Record, attached_id
from byheart.search import encodings
from byheart.stores.base import Source

KINDS = ("memory", encodings.KIND)


def changed_memories(source: Source, changed: list[Record]) -> list[tuple[Record, Record | None]]:
    """Each memory that changed, or whose encoding did, with its encoding."""
    records = {record.id: record for record in changed}
    prefix = attached_id(encodings.KIND, "")
    ids = list(dict.fromkeys(id.removeprefix(prefix) for id in records))
    if missing := [key for id in ids for key in (id, prefix + id) if key not in records]:
        records |= source.get(missing)
    return [(records[id], records.get(prefix + id)) for id in ids if id in records]
