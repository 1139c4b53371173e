"""Tags across memories: counting them, and changing them on all that have them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC

from byheart.errors import IndexBehind, InvalidInput
from byheart.memory.archiving import BATCH, change_each
from byheart.memory.context import Context
from byheart.memory.drafts import made_safe, merged_tags
from byheart.memory.stored import Stored
from byheart.records import SUMMARY_TAG
from byheart.search import Filter

_NO_SUMMARIES = ("form:summary",)
"""Consolidation writes their tags."""


def tag_counts(context: Context, spaces: Sequence[str]) -> tuple[Counter[str], Counter[str]]:
    """Among current memories, and with the archived and superseded ones too."""

    def among(filter: Filter) -> Counter[str]:
        indexes = (context.engine.indexes[space] for space in spaces)
        return sum((Counter(index.tags(filter)) for index in indexes), Counter())

    # Each tag that is found costs a read, and retired memories have few.
    totals = among(Filter(none_of=_NO_SUMMARIES))
    archived = among(Filter(all_of=("archived",), none_of=_NO_SUMMARIES))
    superseded = among(Filter(none_of=(*_NO_SUMMARIES, "archived"), superseded=True))
    return totals - archived - superseded, totals


def retag(context: Context, spaces: Sequence[str], tags: Sequence[str], into: str | None) -> int:
    """Put `into`, or nothing, in place of these tags. Returns how many memories changed.

    Each keeps its earlier tags in its history. If it is interrupted, doing it again finishes it.
    """
    new = () if into is None else made_safe(context, {"tags": [into]})["tags"]
    named = {tag for tag in map(str.strip, tags) if tag}
    if not named or (into is not None and not new):
        raise InvalidInput("A tag is empty. Give its name.")
    if SUMMARY_TAG in new:
        raise InvalidInput(f"The tag {SUMMARY_TAG} marks summaries. Choose another name.")
    if not (old := named - set(new)):
        return 0
    filter = Filter(any_of=(tuple(f"tag:{tag}" for tag in old),), none_of=_NO_SUMMARIES)
    found = {space: context.engine.indexes[space].select(filter) for space in spaces}
    for space in (space for space, memories in found.items() if memories):
        context.check_writable(space)
    ids, now = [id for memories in found.values() for id, _ in memories], context.now

    def has_one(note: Stored) -> bool:
        return not old.isdisjoint(note.memory.tags)

    def retagged(note: Stored) -> Stored:
        tags = merged_tags(*(new if tag in old else (tag,) for tag in note.memory.tags))
        return note.changed("retagged", now.astimezone(UTC), tags=tags)

    changed = 0
    for start in range(0, len(ids), BATCH):
        context.engine.backlog.give_way()
        changed += len(change_each(context, ids[start : start + BATCH], has_one, retagged))
        for space in spaces:
            with suppress(IndexBehind):  # indexed now, and not during the next recall
                context.engine.indexes[space].unembedded_count()
    return changed
