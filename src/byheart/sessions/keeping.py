"""Starting sessions, keeping them active, and merging them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, timedelta
from typing import Any, TypeVar

from byheart.errors import InvalidInput, NotAllowed, StoreError
from byheart.memory.context import Context
from byheart.memory.drafts import made_safe
from byheart.memory.transactions import atomically
from byheart.projects.git import readable
from byheart.projects.session import ChildType, Session, child_id, main_id
from byheart.sessions.finding import Open, at_folder, find
from byheart.sessions.roster import Roster, roster_of

ACTIVITY_STEP = timedelta(minutes=1)
"""A session's record is rewritten no more often than this."""

T = TypeVar("T")


def main_session(context: Context) -> Open:
    return start(context, main_id(context.require_project().id), name="main", type="main")


def home_of(context: Context, id: str | None, folder: str | None = None) -> Context:
    """The call in the session's project. For a new session, that of `folder` or the current one."""
    found = find(context, id) if id else None
    if found and found.context is not context and context.workspace:
        if context.policy == "confined":  # a namesake elsewhere must not draw its text out
            found = None
        elif found.session.name == id:  # which may be the same by chance, unlike a derived id
            context.notice(
                f"Stored in the project {found.project.name}, which has this session. "
                "To start one of that name in another, pass `project`."
            )
    return found.context if found else at_folder(context, "project", folder)


def named_or_main(context: Context, id: str | None) -> Open:
    opened = start(context, id) if id else main_session(context)
    context.session_key = opened.key
    return opened


def child_of(parent: Open, type: ChildType, name: str) -> Open:
    """Asking twice gives the same session."""
    if not name.strip():
        raise InvalidInput("feature_name: is empty. Name the work, such as `login`.")
    name = made_safe(parent.context, {"title": f"{type}-{name.strip()}"})["title"]
    id = child_id(parent.project.id, parent.session.id, type, name)
    return start(parent.context, id, name=name, type=type, parent=parent.session.id)


def start(context: Context, id: str, **fields: Any) -> Open:
    """The session of this id in the context's project, made with `fields` if it is new."""
    project = context.require_project()
    roster, now = roster_of(context.engine, project.id), context.now.astimezone(UTC)

    def create() -> Session:
        if known := roster.get(id):
            return known
        if made_safe(context, {"session": id})["session"] != id:
            raise InvalidInput("session_id: looks like a secret, so it is not stored. Use another.")
        tree = context.working_tree
        defaults: dict[str, Any] = {
            "name": id,
            "type": context.engine.settings.default_session_type,
            "working_dir": readable(tree) if tree else context.shown(project).canonical_path,
        }
        session = Session(id=id, created_at=now, last_active=now, **defaults | fields)
        roster.save([session], context.caller.owner)
        return session

    return touched(
        Open(context, project, roster, roster.get(id) or _alone(context, roster, create))
    )


def touched(opened: Open) -> Open:
    """Note that the session is in use, which also wakes one that had expired."""
    now, session = opened.context.now.astimezone(UTC), opened.session
    is_fresh = now - session.last_active < ACTIVITY_STEP
    is_current = is_fresh and opened.roster.status(session, now) == "active"
    if is_current or not opened.context.caller.may_write:
        return opened
    try:
        return changed(opened, last_active=now)
    except (
        StoreError,
        NotAllowed,
    ) as error:  # a store that can only be read must still be searched
        opened.context.notice(
            f"The session's activity was not recorded. {opened.context.told([str(error)])[0]}"
        )
        return opened


def changed(opened: Open, **fields: Any) -> Open:
    def step() -> Session:
        session = _as_stored(opened).model_copy(update=fields)
        opened.roster.save([session], opened.context.caller.owner)
        return session

    return replace(opened, session=_alone(opened.context, opened.roster, step))


def merge(source: Open, target: Open) -> Open:
    """From now on the source's id means the target. No memory is rewritten."""
    context, roster = target.context, target.roster
    if source.project.id != target.project.id:
        raise InvalidInput("The sessions are in different projects. Merge the projects first.")
    if source.session.id == main_id(source.project.id) != target.session.id:
        raise InvalidInput("The main session always stays. Merge the other one into it.")

    def step() -> Session:
        old, kept = _as_stored(source), _as_stored(target)
        if old.id != kept.id:
            # Writing both makes a rival merge in the other direction fail, and not form a loop.
            kept = kept.model_copy(
                update={
                    "last_active": context.now.astimezone(UTC),
                    "parent": old.parent if old in roster.ancestors(kept) else kept.parent,
                }
            )
            old = old.model_copy(update={"merged_into": kept.id})
            roster.save([old, kept], context.caller.owner)
        return kept

    return replace(target, session=_alone(context, roster, step))


def _as_stored(opened: Open) -> Session:
    return opened.roster.get(opened.session.id) or opened.session


def _alone(context: Context, roster: Roster, step: Callable[[], T]) -> T:
    def locked() -> T:
        with roster.lock:
            roster.catch_up()
            return step()

    return atomically(context.engine, locked)
