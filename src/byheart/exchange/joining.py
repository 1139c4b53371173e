"""Projects that turn out to be one, and projects that another machine merged or deleted."""

from collections.abc import Collection, Mapping
from datetime import UTC

from byheart.memory.context import Context
from byheart.merge import every_record
from byheart.merge.erasures import is_deletion, revived
from byheart.projects import Project
from byheart.projects.names import folded
from byheart.projects.project import Retired
from byheart.records import REGISTRY, Record, episode_space
from byheart.sessions.merging import merge_projects, move_contents
from byheart.stores import Source


def join_twins(context: Context, before: Collection[str]) -> None:
    """One git remote is proof. A name is not, so namesakes are only pointed out."""
    projects = context.engine.projects
    context.engine.privacy.mark_saved_projects()
    known = [project for project in projects.all() if context.may_see(project.id)]
    if not (arrived := [project for project in known if project.id not in before]):
        return
    confined = context.engine.privacy.confined_projects()
    own = [project for project in known if project.id in before and project.id not in confined]
    for new in arrived:
        twin = next((old for old in own if old.remotes == new.remotes != set()), None)
        if twin and (heir := projects.get(twin.id)) and heir.id != new.id:
            # By id, so that two machines that do this at once do the same.
            target, source = sorted((heir, new), key=lambda project: project.id)
            merge_projects(context, source, target)
            continue
        for old in own:
            if folded(old.name) == folded(new.name) and not (old.remotes and new.remotes):
                context.notice(
                    f"Two projects are now called {new.name}. If they are one, run "
                    f"`byheart project merge {new.id} {old.id}`."
                )


def follow_merges(
    context: Context, before: Mapping[str, Project], changed: Collection[str]
) -> None:
    """What a merged project still holds follows it into its heir."""
    store = context.engine.store
    entries = {record.id: record for record in every_record(store, space=REGISTRY)}
    for id in sorted(entries):
        if not entries[id].erased or not context.may_see(id):
            continue
        heirs = _heirs(id, entries)
        if heirs[-1] in heirs[:-1] and id in before:
            # Each machine merged its project into the other's, so one must stay.
            entries[id] = revived([entries[id]], before[id])
            store.write([entries[id]])
    for id in sorted(entries):
        if not _merged_into(entries[id]) or not context.may_see(id):
            continue
        last = entries.get(_heirs(id, entries)[-1])
        spaces = (id, episode_space(context.caller.owner, id))
        is_due = not set(spaces).isdisjoint(changed) or any(
            not record.erased for space in spaces for record in every_record(store, space=space)
        )
        # An heir that has not arrived yet is waited for.
        if is_due and last and not last.erased and context.may_see(last.id):
            move_contents(context, id, last.id)


def deleted_projects(store: Source, deleting: Collection[str] = ()) -> set[str]:
    """Those that were deleted or are being deleted, and those that were merged into them."""
    entries = {record.id: record for record in every_record(store, space=REGISTRY)}
    ended = {*deleting, *(id for id, entry in entries.items() if is_deletion(entry))}
    return ended | {id for id in entries if _heirs(id, entries)[-1] in ended}


def stand_in(context: Context, id: str) -> Project:
    """An entry for a deleted project that still holds something, when its own is lost."""
    return Project(id=id, name=f"recovered-{id[2:]}", created_at=context.now.astimezone(UTC))


def _heirs(id: str, entries: Mapping[str, Record]) -> list[str]:
    """It and those that it was merged into, in turn. A ring ends with a repeat."""
    ids = [id]
    while ids[-1] not in ids[:-1] and (entry := entries.get(ids[-1])):
        if not (heir := _merged_into(entry)):
            break
        ids.append(heir)
    return ids


def _merged_into(entry: Record) -> str | None:
    return entry.read(Retired).merged_into if entry.erased else None
