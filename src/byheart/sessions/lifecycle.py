"""Starting and merging sessions, and recording their activity."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, timedelta
from typing import Any, TypeVar

from byheart.domain.sessions import ChildType, Session, child_id, main_id
from byheart.errors import InvalidInput, NotAllowed, StoreError
from byheart.memory.context import Context
from byheart.memory.drafts import sanitize
from byheart.memory.stored import atomically
from byheart.projects.git import readable
from byheart.sessions.lookup import ProjectSessions, SessionHandle, at_folder, find, sessions_of

ACTIVITY_STEP = timedelta(minutes=1)
"""A session's record is rewritten no more often than this."""

T = TypeVar("T")


def main_session(context: Context) -> SessionHandle:
    return start(context, main_id(context.require_project().id), name="main", type="main")


def home_of(context: Context, id: str | None, folder: str | None = None) -> Context:
    """The context of the session's project. For a new session, of `folder` or the current one."""
    found = find(context, id) if id else None
    if found and found.context is not context and context.workspace:
        if context.policy == "confined":  # a namesake elsewhere must not draw its text out
            found = None
        elif found.session.name == id:  # which may be the same by chance, unlike a derived id
            context.notice(
                f"Stored in the project {found.project.name}, which has this session. "
                "To start one of that name in another, give `project`."
            )
    return found.context if found else at_folder(context, "project", folder)


def named_or_main(context: Context, id: str | None) -> SessionHandle:
    """The session of this id, started if it is new, or else the project's main session."""
    opened = start(context, id) if id else main_session(context)
    context.session_key = opened.key
    return opened


def child_of(parent: SessionHandle, type: ChildType, name: str) -> SessionHandle:
    """A child session. Asking twice gives the same one."""
    if not name.strip():
        raise InvalidInput("`feature_name` is empty. Name the work, such as `login`.")
    name = sanitize(parent.context, {"title": f"{type}-{name.strip()}"})["title"]
    id = child_id(parent.project.id, parent.session.id, type, name)
    return start(parent.context, id, name=name, type=type, parent=parent.session.id)


def start(context: Context, id: str, **fields: Any) -> SessionHandle:
    """The session of this id in the context's project, made with `fields` if it is new."""
    project = context.require_project()
    project_sessions, now = sessions_of(context, project.id), context.now.astimezone(UTC)

    def create() -> Session:
        if known := project_sessions.get(id):
            return known
        if sanitize(context, {"session": id})["session"] != id:
            raise InvalidInput(
                "`session_id` looks like a secret, so it is not stored. Use another."
            )
        tree = context.working_tree
        defaults: dict[str, Any] = {
            "name": id,
            "type": context.engine.settings.default_session_type,
            "working_dir": readable(tree)
            if tree
            else context.redact_project(project).canonical_path,
        }
        session = Session(id=id, created_at=now, last_active=now, **defaults | fields)
        project_sessions.save([session], context.caller.owner)
        return session

    return touch_session(
        SessionHandle(
            context,
            project,
            project_sessions,
            project_sessions.get(id) or _under_lock(context, project_sessions, create),
        )
    )


def touch_session(opened: SessionHandle) -> SessionHandle:
    """Note that the session is in use, which also wakes one that had expired."""
    now, session = opened.context.now.astimezone(UTC), opened.session
    is_fresh = now - session.last_active < ACTIVITY_STEP
    is_current = is_fresh and opened.project_sessions.status(session, now) == "active"
    if is_current or opened.is_conversation or not opened.context.caller.may_write:
        return opened
    try:
        return change_session(opened, last_active=now)
    except (StoreError, NotAllowed) as error:  # a read-only store must still be searched
        (cause,) = opened.context.redact_errors([str(error)])
        opened.context.notice(f"The session's activity was not recorded. {cause}")
        return opened


def change_session(opened: SessionHandle, **fields: Any) -> SessionHandle:
    def step() -> Session:
        session = _reload(opened).model_copy(update=fields)
        opened.project_sessions.save([session], opened.context.caller.owner)
        return session

    return replace(opened, session=_under_lock(opened.context, opened.project_sessions, step))


def merge(source: SessionHandle, target: SessionHandle) -> SessionHandle:
    """Make the source's id mean the target. No memory is rewritten."""
    context, project_sessions = target.context, target.project_sessions
    if source.project.id != target.project.id:
        raise InvalidInput("The sessions are in different projects. Merge the projects first.")
    if source.session.id == main_id(source.project.id) != target.session.id:
        raise InvalidInput("The main session always stays. Merge the other one into it.")

    def step() -> Session:
        old, kept = _reload(source), _reload(target)
        if old.id != kept.id:
            # Writing both makes a concurrent merge the other way fail, and not form a loop.
            kept = kept.model_copy(
                update={
                    "last_active": context.now.astimezone(UTC),
                    "parent": old.parent
                    if old in project_sessions.ancestors(kept)
                    else kept.parent,
                }
            )
            old = old.model_copy(update={"merged_into": kept.id})
            project_sessions.save([old, kept], context.caller.owner)
        return kept

    return replace(target, session=_under_lock(context, project_sessions, step))


def _reload(opened: SessionHandle) -> Session:
    return opened.project_sessions.get(opened.session.id) or opened.session


def _under_lock(context: Context, project_sessions: ProjectSessions, step: Callable[[], T]) -> T:
    def locked() -> T:
        with project_sessions.lock:
            project_sessions.catch_up()
            return step()

    return atomically(context.engine, locked)
