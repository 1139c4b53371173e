"""Reading and changing the usage and links that are attached to memories."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

from byheart.lifecycle.links import Links
from byheart.lifecycle.strength import Usage
from byheart.memory.engine import Engine
from byheart.memory.transactions import atomically
from byheart.merge import every_record
from byheart.records import Record, attached_id

BATCH = 100
"""Records in one commit or read: few enough that no caller notices the wait."""

T = TypeVar("T")
Attached = TypeVar("Attached", Usage, Links)

_KINDS: dict[type, str] = {Usage: "usage", Links: "links"}


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def read(engine: Engine, model: type[Attached], ids: Collection[str]) -> dict[str, Attached]:
    """One for each id, blank where there is none."""
    keys = {id: attached_id(_KINDS[model], id) for id in ids}
    records, blank = engine.store.get(keys.values()), model()
    return {id: records[key].read(model) if key in records else blank for id, key in keys.items()}


def read_all(engine: Engine, model: type[Attached], spaces: Sequence[str]) -> dict[str, Attached]:
    """By the memory's id, for only those that have one."""
    kind: str = _KINDS[model]
    return {
        record.id.removeprefix(attached_id(kind, "")): record.read(model)
        for space in spaces
        for record in every_record(engine.store, None, space, [kind])
        if not record.erased
    }


def revise(
    engine: Engine,
    model: type[Attached],
    ids: Sequence[str],
    change: Callable[[str, Attached], Attached],
) -> None:
    """Write `change(id, body)` for each memory that is still in the store."""
    for batch in batches(ids):
        atomically(engine, partial(_revise, engine, model, batch, change))


def _revise(
    engine: Engine,
    model: type[Attached],
    ids: Sequence[str],
    change: Callable[[str, Attached], Attached],
) -> None:
    kind: str = _KINDS[model]
    found = engine.store.get([*ids, *(attached_id(kind, id) for id in ids)])
    records = []
    for id in ids:
        memory, record = found.get(id), found.get(key := attached_id(kind, id))
        if memory is None or memory.erased or (record and record.erased):
            continue
        old = record.read(model) if record else model()
        if (new := change(id, old)) == old:
            continue
        created = partial(Record.create, key, kind, memory.space, memory.owner)
        records.append(record.revised(new) if record else created(new))
    if records:
        engine.store.write(records)
