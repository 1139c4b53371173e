"""What each kind of record is. Whatever treats kinds differently asks this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from byheart import limits

if TYPE_CHECKING:
    from byheart.domain.records import Body

Join = Callable[[Any, Any], Any]
"""Makes one value of two that differ. The winner's comes first."""


@dataclass(frozen=True, slots=True)
class Kind:
    """How the records of one kind are validated, synced and merged."""

    body: str = "domain.records.Body"
    """Its model, by name: most are in packages above this module, and load only when needed."""
    tombstone: str = "domain.records.Body"
    """The model of what its tombstone may keep."""
    id_prefix: str = ""
    syncs: bool = True
    """It goes into exports and sync files."""
    migrates: bool = True
    """It is copied to another store."""
    private: bool = False
    """Only its owner may see it, even in a space that a team shares."""
    bookkeeping: bool = False
    """Nobody wrote it. It is not counted in reports, and a value that loses a merge is dropped."""
    derived: bool = False
    """It describes one memory, lives in that memory's space, and is erased with it."""
    needs_server: Literal["never", "to create", "always"] = "never"
    """When a write cannot wait in the outbox for the database to return."""
    path_fields: tuple[str, ...] = ()
    """The fields that name folders, which a server hides from other people."""
    joins: Mapping[str, Join] = field(default_factory=dict)
    """For fields, at any depth, whose differing values are joined and so never conflict."""
    latest_wins: bool = False
    """It is rewritten all day, so a version too old to compare is dropped, and is no conflict."""
    recreatable: bool = False
    """Deleting it says nothing of one that another machine created by itself under the same id."""
    numbered: bool = False
    """Its id follows from a counter, so two that were created apart are different things."""

    def model(self, *, erased: bool = False) -> "type[Body]":
        module, _, name = (self.tombstone if erased else self.body).rpartition(".")
        model: type[Body] = getattr(import_module(f"byheart.{module}"), name)
        return model


def earliest(*times: str) -> str:
    return min(times, key=datetime.fromisoformat)


def latest(*times: str) -> str:
    return max(times, key=datetime.fromisoformat)


def _either(winner: Any, _: Any) -> Any:
    return winner


def _tags(winner: list[str], loser: list[str]) -> list[str]:
    return list(dict.fromkeys(winner + loser))[: limits.TAGS]


_ITEM_JOINS: dict[str, Join] = {"number": max, "parent": _either, "sort_order": min}

KINDS = {
    "project": Kind(
        "projects.project.Project",
        "projects.project.Retired",
        "p_",
        bookkeeping=True,
        path_fields=("canonical_path", "git_root", "checkouts"),
        recreatable=True,
    ),
    "session": Kind(
        "domain.sessions.Session",
        id_prefix="session_",
        bookkeeping=True,
        path_fields=("working_dir",),
        joins={"last_active": latest},
    ),
    "memory": Kind(
        "domain.records.Memory",
        "domain.records.Tombstone",
        "m_",
        joins={"tags": _tags, "sequence": min, "importance": max},
    ),
    # Vectors are made again from the text.
    "encoding": Kind(
        "search.encodings.Encoding",
        id_prefix="encoding:m_",
        syncs=False,
        bookkeeping=True,
        derived=True,
    ),
    "usage": Kind(
        "memory.usage.Usage",
        id_prefix="usage:m_",
        bookkeeping=True,
        derived=True,
        joins={"uses": max, "replays": max},
    ),
    "links": Kind(
        "memory.usage.Links",
        id_prefix="links:m_",
        bookkeeping=True,
        derived=True,
        joins={"uses": max, "peak": max},
    ),
    "turn": Kind(
        "history.turns.Activity",
        id_prefix="turn:m_",
        bookkeeping=True,
        derived=True,
        path_fields=("worktree",),
        joins={"active_at": latest},
    ),
    # People quote an issue's number, so it must last.
    "issue": Kind(
        "domain.work.Issue",
        "domain.work.Erased",
        "issue_",
        needs_server="to create",
        joins=_ITEM_JOINS,
        numbered=True,
    ),
    "task": Kind(
        "domain.work.Task", "domain.work.Erased", "task_", joins=_ITEM_JOINS, numbered=True
    ),
    "status": Kind("domain.work.Status", id_prefix="status_", private=True, latest_wins=True),
    # Each store has its own schedule of runs, and a lease that two may take is no lease.
    "ledger": Kind(
        "consolidation.state.SchedulerState",
        id_prefix="ledger_",
        syncs=False,
        migrates=False,
        bookkeeping=True,
        needs_server="always",
    ),
    "token": Kind("auth.credentials.Token", id_prefix="token:", syncs=False, bookkeeping=True),
    "password": Kind(
        "auth.credentials.Password", id_prefix="password:", syncs=False, bookkeeping=True
    ),
    "login": Kind("auth.logins.LoginSession", id_prefix="login:", syncs=False, bookkeeping=True),
    "code": Kind("auth.logins.Expiring", id_prefix="code:", syncs=False, bookkeeping=True),
}

ATTACHED_KINDS = tuple(name for name, kind in KINDS.items() if kind.derived)
WRITTEN_BY_PEOPLE = tuple(name for name, kind in KINDS.items() if not kind.bookkeeping)


def kind_named(name: str) -> Kind:
    """A kind that a later release adds travels too, and is only checked to be an object."""
    return KINDS.get(name) or Kind(id_prefix=f"{name}_")
