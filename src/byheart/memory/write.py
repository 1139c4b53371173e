"""Remembering. A repeat reinforces its note. Likeness alone never replaces or refuses one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from byheart.domain import facets
from byheart.domain.records import (
    Memory,
    Record,
    TombstoneFields,
    derived_id,
    new_id,
    wording_facet,
)
from byheart.errors import ModelUnavailable
from byheart.memory.anchors.notes import add_anchors, renew_anchors
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, join_tags
from byheart.memory.search import Sources, explain_missing_model
from byheart.memory.similarity import SimilarNote, find_captured_twin, find_similar
from byheart.memory.stored import StoredMemory, atomically
from byheart.projects.identity import CLONE_TAG
from byheart.search import CURRENT_NOTES, catching_up_once, encode_memory

EMBED_BEFORE_ANSWERING_BYTES = 3000

Action = Literal["created", "updated", "known"]
"""`known`: its source was captured or imported before, so nothing was written."""


@dataclass(frozen=True, slots=True)
class SaveResult:
    """What saving a draft did, and the notes that it resembles."""

    action: Action
    stored: StoredMemory
    near: list[SimilarNote] = field(default_factory=list)


def remember(context: Context, draft: Draft) -> SaveResult:
    """Save one memory, embedded unless it is long, and name the notes that it resembles."""
    engine = context.engine
    anchoring = add_anchors(context, [draft])
    new = _new(context, anchoring.drafts[0])
    encoding, vector = _encode(context, new)

    def decide() -> SaveResult:
        [saved] = _place_all(context, [new], vector, confirms=True)
        if saved.action == "created" and new.memory.form == "note":
            sources = Sources(context)
            if twin := find_captured_twin(sources, new):
                return SaveResult("updated", _reinforce(context, twin, new.memory, confirms=True))
            near = find_similar(sources, new, vector)
            return SaveResult("created", _follow(new, near), near)
        return saved

    def save() -> SaveResult:
        with catching_up_once():
            saved = decide()
        if saved.action == "created":
            engine.store.write([saved.stored.record, *filter(None, [encoding])])
        elif saved.action == "updated":
            engine.store.write(_records(new, saved))
        return saved

    saved = atomically(engine, save)
    anchoring.finish_in_background(context, [saved.stored])
    if encoding is None or saved.action == "updated":
        engine.embed_queue.wake([draft.space])
    return saved


def remember_silently(
    context: Context, drafts: Sequence[Draft], *, dry_run: bool = False
) -> list[SaveResult]:
    """Save memories in one commit. They are found by keyword at once, and embedded later."""
    if dry_run:
        return _place_all(context, [_new(context, draft) for draft in drafts], None)
    anchoring = add_anchors(context, drafts)

    def save() -> list[SaveResult]:
        news = [_new(context, draft) for draft in anchoring.drafts]
        results = _place_all(context, news, None)
        context.engine.store.write([*chain.from_iterable(map(_records, news, results))])
        return results

    results = atomically(context.engine, save)
    anchoring.finish_in_background(context, [saved.stored for saved in results])
    context.engine.embed_queue.wake_debounced(draft.space for draft in drafts)
    return results


def id_for_source(space: str, source: str) -> str:
    """An id that follows from the source meets the earlier record, or its tombstone."""
    return derived_id("m", space, source)


def mark_source_seen(context: Context, draft: Draft) -> None:
    """Keep a draft's source from being imported again, when its text went into another note."""
    context.engine.store.write([_source_tombstone(_new(context, draft))])


def embeds_in_background(text: str) -> bool:
    return len(text.encode()) > EMBED_BEFORE_ANSWERING_BYTES


_Key = tuple[str | None, ...]


def _new(context: Context, draft: Draft) -> StoredMemory:
    source = draft.memory.source
    id = id_for_source(draft.space, source) if source else new_id("m")
    record = Record.create(id, "memory", draft.space, context.caller.owner, draft.memory)
    return StoredMemory(record, draft.memory)


def _follow(new: StoredMemory, near: Sequence[SimilarNote]) -> StoredMemory:
    """The unwritten note with its older neighbours recorded, so that no read has to search."""
    older = tuple(similar.stored.id for similar in near if similar.stored.age_order < new.age_order)
    if not older:
        return new
    memory = new.memory.model_copy(update={"follows": older})
    return StoredMemory(replace(new.record, body=memory.to_json()), memory)


def _records(new: StoredMemory, saved: SaveResult) -> list[Record]:
    if saved.action == "updated" and new.memory.source:
        return [saved.stored.record, _source_tombstone(new)]
    return [] if saved.action == "known" else [saved.stored.record]


def _source_tombstone(new: StoredMemory) -> Record:
    """Marks the source as known, or it would bring its note back once that is forgotten."""
    return replace(
        new.record, body=TombstoneFields(source=new.memory.source).to_json(), erased=True
    )


def _encode(
    context: Context, new: StoredMemory
) -> tuple[Record | None, NDArray[np.float32] | None]:
    model = context.engine.model
    if not model.on_disk:
        explain_missing_model(context)
    elif not embeds_in_background(new.memory.text):
        try:
            return encode_memory(model, new.record)
        except ModelUnavailable as error:
            explain_missing_model(context, error)
    return None, None


def _place_all(
    context: Context,
    news: Sequence[StoredMemory],
    vector: NDArray[np.float32] | None,
    confirms: bool = False,
) -> list[SaveResult]:
    """Decide what saving each does, after those before it in the same commit."""
    sourced = [new.id for new in news if new.memory.source]
    known = set(context.engine.store.get(sourced) if sourced else ())
    notes = [new for new in news if new.memory.form == "note" and new.id not in known]
    wordings = {new.id: wording_facet(new.memory.text) for new in reversed(notes)}
    wanted, indexes = list(wordings.values()), context.engine.indexes
    held = {space: indexes[space].existing_facets(wanted) for space in {new.space for new in notes}}
    batch: dict[_Key, StoredMemory] = {}

    def place(new: StoredMemory) -> SaveResult:
        if new.id in known:
            return SaveResult("known", new)
        known.add(new.id)
        if (memory := new.memory).form != "note":
            return SaveResult("created", new)
        key = (new.space, memory.session, memory.subtree, wordings[new.id])
        repeated = batch.get(key)
        if repeated is None and wordings[new.id] in held[new.space]:
            repeated = _repeated_note(context, new, vector)
        if repeated and _would_share(context, memory, repeated):
            if all(
                trigger in repeated.memory.triggers for trigger in memory.triggers if trigger.guard
            ):
                return SaveResult("known", new)
            repeated = None  # the guard goes into a note of the user's own
        batch[key] = _reinforce(context, repeated, memory, confirms) if repeated else new
        return SaveResult("updated" if repeated else "created", batch[key])

    return list(map(place, news))


def _would_share(context: Context, repeat: Memory, old: StoredMemory) -> bool:
    """Whether a hook would write the user's words into a note that a team reads."""
    is_public = context.engine.projects.is_shared and not old.memory.is_captured_rule
    return repeat.is_captured_rule and is_public


def _repeated_note(
    context: Context, new: StoredMemory, vector: NDArray[np.float32] | None
) -> StoredMemory | None:
    memory, index = new.memory, context.engine.indexes[new.space]
    alike = CURRENT_NOTES.having(wording_facet(memory.text))
    if memory.session:
        alike = alike.having(facets.session(memory.session))
    ids = [id for id, _ in index.select(alike) if id not in memory.supersedes]
    if not ids:
        return None
    cosines = {} if vector is None else dict(index.nearest(vector, alike, len(ids)))
    for old in context.load(ids).values():
        close = cosines.get(old.id, 1) >= context.engine.settings.duplicate_threshold
        if old.memory.subtree == memory.subtree and (close or old.memory.text == memory.text):
            return old
    return None


def _reinforce(context: Context, old: StoredMemory, repeat: Memory, confirms: bool) -> StoredMemory:
    """The repeated note, with the repeat's wording and whatever else it states.

    Only a deliberate repeat `confirms` it against the code as it is now. An import does not.
    """
    kept = {"created_at", "updated_at", "sequence", "source", "history", "follows"}
    kept.add("archived_at")  # an imported copy from an archive does not retire a live note
    if repeat.title != old.memory.title:  # the same words, as a recall shows them
        kept |= {"title", "content"}
    fields = {name: getattr(repeat, name) for name in repeat.model_fields_set - kept}
    if old.memory.is_captured_rule and confirms:
        fields["chosen"] = True
    # What is said in two clones holds in both.
    of_one = {tag for tag in {*old.memory.tags} ^ {*repeat.tags} if tag.startswith(CLONE_TAG)}
    tags = join_tags(old.memory.tags, repeat.tags)
    fields["tags"] = tuple(tag for tag in tags if tag not in of_one)
    for name in ("supersedes", "cites", "triggers"):
        fields[name] = tuple(dict.fromkeys(getattr(old.memory, name) + getattr(repeat, name)))
    fields["anchors"] = old.memory.anchors or repeat.anchors
    if confirms and old.memory.anchors:
        fields["anchors"] += tuple(anchor for anchor in repeat.anchors if anchor.given)
        renewal = renew_anchors(context, old, old.memory.model_copy(update=fields))
        fields["anchors"] = renewal.drafts[0].memory.anchors
    return old.changed("repeated", context.now.astimezone(UTC), **fields)
