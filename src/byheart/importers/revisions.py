"""Updates imported notes when their source has changed and is imported again."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any

from byheart.domain import facets
from byheart.domain.records import Memory, Trigger
from byheart.memory import edit
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, join_tags
from byheart.memory.stored import StoredMemory
from byheart.memory.write import id_for_source, mark_source_seen
from byheart.search import Filter

if TYPE_CHECKING:
    from byheart.importers.pipeline import ImportRun

FILE_TAG = "file:"
"""Followed by the path of a rule file, on each of its notes."""
RULE_FILE_TAG = "rule-file"

_AGAIN = "imported again"
_LABELLED = "labelled in its source"
_GONE = "no longer in its file"
_SAME_RULE = 0.6
_WORDS_COMPARED = 300


def follow(run: "ImportRun", context: Context, old: StoredMemory, made: Draft) -> None:
    """Update a note from its source. New labels leave an edit made here as it is."""
    if _is_newer(made, old):
        _revise(run, context, old, made)
    elif _new_labels(old.memory, made.memory):
        if not run.dry_run:
            now = context.require(old.id).memory  # an earlier row may have labelled it too
            edit.edit(context, old.id, _LABELLED, **_new_labels(now, made.memory))
        run.report.updated += 1
    else:
        run.report.unchanged += 1


def _new_labels(old: Memory, new: Memory) -> dict[str, Any]:
    """The tags and archiving that the note never had, so that what was undone stays undone."""
    past: list[dict[str, Any]] = [vars(old), *(version.fields for version in old.history)]
    had = {tag for fields in past for tag in fields.get("tags", ())}
    labels: dict[str, Any] = {}
    if tags := [tag for tag in new.tags if tag not in had]:
        labels["tags"] = join_tags(old.tags, tags)
    if new.archived_at and not any(fields.get("archived_at") for fields in past):
        labels["archived_at"] = new.archived_at
    return labels


def _is_newer(made: Draft, old: StoredMemory) -> bool:
    """Whether the source changed. An edit made here stands for as long as it does not."""
    new = made.memory
    if new.form != "note" or new.created_at < new.updated_at < old.memory.updated_at:
        return False  # an older copy of the source
    return any(
        getattr(new, name) != _imported_value(old.memory, name) for name in ("content", "title")
    )


def _revise(run: "ImportRun", context: Context, old: StoredMemory, made: Draft) -> None:
    new = made.memory
    fields: dict[str, Any] = {"content": new.content, "title": new.title}
    fields["tags"] = join_tags(old.memory.tags, new.tags)
    if new.archived_at:
        fields["archived_at"] = old.memory.archived_at or new.archived_at
    if _named_patterns(new.triggers) != _named_patterns(_imported_value(old.memory, "triggers")):
        fields["triggers"] = (
            *new.triggers,
            *(trigger for trigger in old.memory.triggers if trigger.guard),
        )
    if not run.dry_run:
        edit.edit(context, old.id, _AGAIN, **fields)
    run.report.updated += 1


def follow_file(
    run: "ImportRun", context: Context, space: str, tag: str, drafts: Sequence[Draft]
) -> list[Draft]:
    """Sync the notes of a rule file with its drafts. Returns the drafts that match no note."""
    by_content = defaultdict(list)
    for old in notes_tagged(context, space, tag):
        by_content[_imported_value(old.memory, "content")].append(old)
    fresh = []
    for made in drafts:
        same = by_content[made.memory.content]
        # A heading can reverse a rule, and a note that other files share is not this one's to edit.
        alike = (old for old in same if _is_only_from(old, tag) or not _is_retitled(old, made))
        if kept := next(alike, None):
            same.remove(kept)
            _keep(run, context, kept, made)
        else:
            fresh.append(made)
    gone = [old for olds in by_content.values() for old in olds if not old.memory.archived_at]
    own = [old for old in gone if _is_only_from(old, tag)]
    unmatched = [made for made in fresh if not _apply_rewording(run, context, made, own)]
    for old in gone:
        if not _is_only_from(old, tag) and not run.dry_run:
            edit.edit(
                context, old.id, tags=tuple(other for other in old.memory.tags if other != tag)
            )
    run.archived += len(own)
    if not run.dry_run:
        edit.archive(context, [old.id for old in own], _GONE)
    return unmatched


def notes_tagged(context: Context, space: str, tag: str) -> list[StoredMemory]:
    if context.project is None and space.startswith("p_"):
        return []
    wanted = Filter().having(facets.tag(tag))
    found = context.engine.indexes[space].select(wanted, newest_first=False)
    return list(context.load([id for id, _ in found]).values())


def _keep(run: "ImportRun", context: Context, old: StoredMemory, made: Draft) -> None:
    memory, new = old.memory, made.memory
    if memory.archived_at and memory.history and memory.history[-1].change.endswith(_GONE):
        if not run.dry_run:
            edit.restore(context, [old.id])
        run.report.updated += 1
    elif _is_only_from(old, new.tags[0]) and (
        _is_newer(made, old)
        or _named_patterns(new.triggers) != _named_patterns(_imported_value(memory, "triggers"))
    ):
        _revise(run, context, old, made)
    else:
        run.report.unchanged += 1


def _apply_rewording(
    run: "ImportRun", context: Context, made: Draft, gone: list[StoredMemory]
) -> bool:
    """Edit the note that this is a new wording of, if there is one, and take it off `gone`."""
    if not gone:
        return False
    content, source = made.memory.content, made.memory.source or ""
    is_known = bool(context.engine.store.get([id_for_source(made.space, source)]))
    # A known wording may be that of a forgotten note, so only a note that had it takes it again.
    able = [old for old in gone if not is_known or content in _wordings(old.memory)]
    matcher = SequenceMatcher(None, [], content.split()[:_WORDS_COMPARED], autojunk=False)

    def similarity(old: StoredMemory) -> float:
        matcher.set_seq1(old.memory.content.split()[:_WORDS_COMPARED])
        return matcher.ratio() if matcher.quick_ratio() >= _SAME_RULE else 0

    best = max(able, key=similarity, default=None)
    if best is None or similarity(best) < _SAME_RULE:
        return False
    gone.remove(best)
    _revise(run, context, best, made)
    if not is_known and not run.dry_run:
        mark_source_seen(context, made)
    return True


def _is_retitled(old: StoredMemory, made: Draft) -> bool:
    is_a_rule = (old.memory.source or "").startswith("rules_")
    return is_a_rule and _imported_value(old.memory, "title") != made.memory.title


def _is_only_from(old: StoredMemory, tag: str) -> bool:
    files = [tag_name for tag_name in old.memory.tags if tag_name.startswith(FILE_TAG)]
    return files == [tag] and (old.memory.source or "").startswith(("rules_", "auto-memory_"))


def _imported_value(memory: Memory, name: str) -> Any:
    """A field as the last import left it."""
    value = getattr(memory, name)
    for version in reversed(memory.history):
        if version.change == _AGAIN:
            break
        value = version.fields.get(name, value)
    return value


def _wordings(memory: Memory) -> list[object]:
    return [version.fields.get("content") for version in memory.history]


def _named_patterns(triggers: Sequence[object]) -> set[str]:
    read = (Trigger.model_validate(trigger) for trigger in triggers)
    return {trigger.pattern for trigger in read if not trigger.derived and not trigger.guard}
