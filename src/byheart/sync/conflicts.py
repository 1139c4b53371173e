"""Rival edits that a merge kept, and settling them."""

import json
from collections.abc import Iterator
from datetime import UTC

from pydantic import ValidationError

from byheart.domain.kinds import kind_named
from byheart.domain.lineage import RIVALS
from byheart.domain.merge import conflicts_of
from byheart.domain.records import Record
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import check_limits
from byheart.memory.stored import StoredMemory, atomically
from byheart.stores.merge import every_record
from byheart.sync.format import first_fault


def in_conflict(context: Context) -> Iterator[Record]:
    """In every project that the caller may see."""
    for space in context.every_space():
        rivalled = filter(conflicts_of, every_record(context.engine.store, space=space))
        yield from (record for record in rivalled if _is_visible(context, record))


def resolve(context: Context, id: str, take: int) -> None:
    """Keep the current values (0), or take that rival's. A memory's history keeps the others."""

    def step() -> Record:
        record = context.engine.store.get([id]).get(id)
        if not (record and _is_visible(context, record) and (rivals := conflicts_of(record))):
            raise NotFound(f"id: {id!r:.80} is in no conflict. List them with `byheart conflicts`.")
        context.check_writable(record.space)
        if take > (most := max(map(len, rivals.values()))):
            raise InvalidInput(f"take: there is no rival {take}. The last is {most}.")
        taken = {
            name: values[take - 1] for name, values in rivals.items() if 0 < take <= len(values)
        }
        fields = {**json.loads(record.body), **taken, RIVALS: {}}
        try:
            body = (
                kind_named(record.kind)
                .model()
                .model_validate(
                    {name: value for name, value in fields.items() if value is not None}
                )
            )
        except ValidationError as error:
            raise InvalidInput(f"take: {first_fault(error)}. Keep the current one.") from None
        if record.kind == "memory":
            check_limits(vars(body))
            changes = {name: getattr(body, name) for name in (*taken, RIVALS)}
            now = context.now.astimezone(UTC)
            settled = StoredMemory.read(record).changed("edited", now, **changes).record
        else:
            settled = record.revised(body, record.blob)
        context.engine.store.write([settled])
        return settled

    context.engine.embed_queue.wake([atomically(context.engine, step).space])


def _is_visible(context: Context, record: Record) -> bool:
    return context.may_see(record.space) and record.private_to in (None, context.caller.owner)
