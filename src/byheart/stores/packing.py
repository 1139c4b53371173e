"""Records in the form in which every database server keeps them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from byheart.errors import Conflict, StoreError
from byheart.records import Record

_COMPRESS_FROM = 1_000_000
"""Only a long memory with its earlier wordings gets this large, and those repeat each other."""
_ZSTANDARD = b"\x28\xb5\x2f\xfd"


class Put(NamedTuple):
    """A record to write. The names are keys."""

    id: str
    kind: str
    space: str
    revision: str
    parent: str
    """The revision that must be stored now, or "" for none."""
    or_parent: str
    """Will do as well, where the batch held several revisions of the record."""
    data: bytes


def key(name: str) -> str:
    """Any name as short printable ASCII. An ordinary one stays as it is."""
    spelled = json.dumps(name)[1:-1]
    return spelled if len(spelled) <= 120 else f'"{hashlib.sha256(spelled.encode()).hexdigest()}'


def puts_of(records: Sequence[Record]) -> list[Put]:
    """One for each id: of a chain of revisions only the last is kept."""
    chains: dict[str, tuple[Record, Record]] = {}
    for record in records:
        first, last = chains.pop(record.id, (record, record))
        if last.revision not in (record.revision, record.parent):
            raise conflict(record.id)
        chains[record.id] = first, record
    return [
        Put(
            id=key(last.id),
            kind=key(last.kind),
            space=key(last.space),
            revision=key(last.revision),
            parent=key(first.parent or ""),
            or_parent=key(first.revision),
            data=pack(last),
        )
        for first, last in chains.values()
    ]


def outstanding(puts: Sequence[Put], revisions: Mapping[str, str]) -> list[Put]:
    """Those not yet stored, given the stored revisions by id."""
    wanted = [put for put in puts if revisions.get(put.id) != put.revision]
    for put in wanted:
        if revisions.get(put.id, "") not in (put.parent, put.or_parent):
            raise conflict(put.id)
    return wanted


def conflict(id: str) -> Conflict:
    return Conflict(f"{id} was changed by another writer. Read it again and retry.")


def pack(record: Record) -> bytes:
    """A line of JSON with the small fields, then the body, then the blob."""
    body = record.body.encode(errors="surrogateescape")
    names = (record.id, record.kind, record.space, record.owner, record.origin)
    state = (record.revision, record.parent, record.erased, record.lineage)
    header = json.dumps((*names, *state, len(body), record.blob is not None), separators=(",", ":"))
    data = b"".join((header.encode(), b"\n", body, record.blob or b""))
    if len(data) < _COMPRESS_FROM:
        return data
    import zstandard

    return zstandard.compress(data)


def unpack(data: bytes) -> Record:
    if data.startswith(_ZSTANDARD):
        import zstandard

        data = zstandard.decompress(data)
    header, _, content = data.partition(b"\n")
    try:
        id, kind, space, owner, origin, *state, split, has_blob = json.loads(header)
        revision, parent, erased, lineage = state
    except ValueError:
        raise StoreError("A record in the database is damaged. Restore a backup.") from None
    body = content[:split].decode(errors="surrogateescape")
    blob = content[split:] if has_blob else None
    return Record(id, kind, space, owner, origin, revision, parent, body, blob, erased, lineage)
