"""Remembering. A repeat reinforces its note; likeness alone never overwrites or refuses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from byheart.errors import ModelUnavailable
from byheart.memory.anchoring import anchored, renewed
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, merged_tags
from byheart.memory.likeness import CURRENT_NOTES, Near, near_matches
from byheart.memory.meaning import explain_missing_model
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically
from byheart.records import Memory, Record, Remains, derived_id, new_id, wording_facet
from byheart.search import Filter, encode_memory

EMBED_BEFORE_ANSWERING_BYTES = 3000

Action = Literal["created", "updated", "known"]
"""`known`: its source was captured or imported before, so nothing was written."""


@dataclass(frozen=True, slots=True)
class Saved:
    action: Action
    stored: Stored
    near: list[Near] = field(default_factory=list)


def remember(context: Context, draft: Draft) -> Saved:
    """Save one memory, embedded unless it is long, and name the notes that it resembles."""
    engine = context.engine
    anchoring = anchored(context, [draft])
    new = _new(context, anchoring.drafts[0])
    encoding, vector = _encode(context, new)

    def save() -> Saved:
        saved = _place(context, new, {}, vector, confirms=True)
        if saved.action == "created":
            if new.memory.form == "note":
                saved.near.extend(near_matches(context, new, vector))
            engine.store.write([new.record, *filter(None, [encoding])])
        elif saved.action == "updated":
            engine.store.write(_records(new, saved))
        return saved

    saved = atomically(engine, save)
    anchoring.finish_behind(context, [saved.stored])
    if encoding is None or saved.action == "updated":
        engine.backlog.wake([draft.space])
    return saved


def remember_silently(context: Context, drafts: Sequence[Draft]) -> list[Saved]:
    """Save memories in one commit. They are found by keyword at once, and embedded behind."""
    anchoring = anchored(context, drafts)

    def save() -> list[Saved]:
        batch: dict[_Key, Stored] = {}
        news = [_new(context, draft) for draft in anchoring.drafts]
        results = [_place(context, new, batch, None) for new in news]
        context.engine.store.write([*chain.from_iterable(map(_records, news, results))])
        return results

    results = atomically(context.engine, save)
    anchoring.finish_behind(context, [one.stored for one in results])
    context.engine.backlog.wake(draft.space for draft in drafts)
    return results


def embedded_behind(text: str) -> bool:
    return len(text.encode()) > EMBED_BEFORE_ANSWERING_BYTES


_Key = tuple[str | None, ...]


def _new(context: Context, draft: Draft) -> Stored:
    # An id that follows from the source meets the earlier record, or its tombstone.
    source = draft.memory.source
    id = derived_id("m", draft.space, source) if source else new_id("m")
    record = Record.create(id, "memory", draft.space, context.caller.owner, draft.memory)
    return Stored(record, draft.memory)


def _records(new: Stored, saved: Saved) -> list[Record]:
    if saved.action == "updated" and (source := new.memory.source):
        # The source is marked as known, or it would bring the note back once that is forgotten.
        spent = replace(new.record, body=Remains(source=source).to_json(), erased=True)
        return [saved.stored.record, spent]
    return [] if saved.action == "known" else [saved.stored.record]


def _encode(context: Context, new: Stored) -> tuple[Record | None, NDArray[np.float32] | None]:
    model = context.engine.model
    if not model.on_disk:
        explain_missing_model(context)
    elif not embedded_behind(new.memory.text):
        try:
            return encode_memory(model, new.record)
        except ModelUnavailable as error:
            explain_missing_model(context, error)
    return None, None


def _place(
    context: Context,
    new: Stored,
    batch: dict[_Key, Stored],
    vector: NDArray[np.float32] | None,
    confirms: bool = False,
) -> Saved:
    """Decide what saving `new` does. `batch` holds what the same commit will write before it."""
    memory = new.memory
    if memory.source:
        if (new.id,) in batch or context.engine.store.get([new.id]):
            return Saved("known", new)
        batch[new.id,] = new
    if memory.form != "note":
        return Saved("created", new)
    key = (new.space, memory.session, wording_facet(memory.text))
    repeated = batch.get(key) or _repeated_note(context, new, vector)
    batch[key] = _reinforced(context, repeated, memory, confirms) if repeated else new
    return Saved("updated" if repeated else "created", batch[key])


def _repeated_note(
    context: Context, new: Stored, vector: NDArray[np.float32] | None
) -> Stored | None:
    memory, index = new.memory, context.engine.indexes[new.space]
    facets = [wording_facet(memory.text), *CURRENT_NOTES.all_of]
    facets += [f"session:{memory.session}"] if memory.session else []
    alike = Filter(all_of=tuple(facets), none_of=CURRENT_NOTES.none_of, superseded=False)
    ids = [id for id, _ in index.select(alike) if id not in memory.supersedes]
    if not ids:
        return None
    cosines = {} if vector is None else dict(index.nearest(vector, alike, len(ids)))
    for old in context.load(ids).values():
        close = cosines.get(old.id, 1) >= context.engine.settings.duplicate_threshold
        if old.memory.subtree == memory.subtree and (close or old.memory.text == memory.text):
            return old
    return None


def _reinforced(context: Context, old: Stored, repeat: Memory, confirms: bool) -> Stored:
    """The repeat's wording and whatever else it states, over the note that it repeats.

    Only a deliberate repeat `confirms` it against the code as it is now. An import does not.
    """
    kept = {"created_at", "updated_at", "sequence", "source", "history"}
    if repeat.title != old.memory.title:  # the same words, as a recall shows them
        kept |= {"title", "content"}
    fields = {name: getattr(repeat, name) for name in repeat.model_fields_set - kept}
    fields["tags"] = merged_tags(old.memory.tags, repeat.tags)
    for name in ("supersedes", "cites", "triggers"):
        fields[name] = tuple(dict.fromkeys(getattr(old.memory, name) + getattr(repeat, name)))
    fields["anchors"] = old.memory.anchors or repeat.anchors
    if confirms and old.memory.anchors:
        fields["anchors"] += tuple(anchor for anchor in repeat.anchors if anchor.given)
        renewal = renewed(context, old, old.memory.model_copy(update=fields))
        fields["anchors"] = renewal.drafts[0].memory.anchors
    return old.changed("repeated", context.now.astimezone(UTC), **fields)
