"""Lists and resolves the conflicting edits that a merge kept."""

import json
from collections.abc import Iterator
from datetime import UTC

from pydantic import ValidationError

from byheart.domain.kinds import kind_named
from byheart.domain.lineage import CONFLICTS
from byheart.domain.merge import conflicts_of
from byheart.domain.records import Record
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import check_limits
from byheart.memory.stored import StoredMemory, atomically
from byheart.stores.merge import every_record
from byheart.text.validation import describe_problems


def in_conflict(context: Context) -> Iterator[Record]:
    """The records with conflicting edits, in every project that the caller may see."""
    for space in context.every_space():
        conflicting = filter(conflicts_of, every_record(context.engine.store, space=space))
        yield from (record for record in conflicting if _is_visible(context, record))


def resolve(context: Context, id: str, take: int) -> None:
    """Keep the current values (0), or take that version's. A memory's history keeps the others."""

    def step() -> Record:
        record = context.engine.store.get([id]).get(id)
        if not (record and _is_visible(context, record) and (versions := conflicts_of(record))):
            raise NotFound(f"{id!r:.80} is in no conflict. List those that are with `conflicts`.")
        context.check_writable(record.space)
        if take > (most := max(map(len, versions.values()))):
            raise InvalidInput(f"There is no version {take}. Give `take` as a number up to {most}.")
        taken = {
            name: values[take - 1] for name, values in versions.items() if 0 < take <= len(values)
        }
        fields = {**json.loads(record.body), **taken, CONFLICTS: {}}
        try:
            body = (
                kind_named(record.kind)
                .model()
                .model_validate(
                    {name: value for name, value in fields.items() if value is not None}
                )
            )
        except ValidationError as error:
            raise InvalidInput(
                f"Version {take} cannot be taken. {describe_problems(error)} Keep the current one."
            ) from None
        if record.kind == "memory":
            check_limits(vars(body))
            changes = {name: getattr(body, name) for name in (*taken, CONFLICTS)}
            now = context.now.astimezone(UTC)
            resolved = StoredMemory.read(record).changed("edited", now, **changes).record
        else:
            resolved = record.revised(body, record.blob)
        context.engine.store.write([resolved])
        return resolved

    context.engine.embed_queue.wake([atomically(context.engine, step).space])


def _is_visible(context: Context, record: Record) -> bool:
    return context.access.may_see(record.space) and context.access.may_read(record)
