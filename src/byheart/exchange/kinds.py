"""Which kinds of record leave a machine, and what their bodies must look like."""

from byheart.lifecycle.links import Links
from byheart.lifecycle.strength import Usage
from byheart.projects import Project
from byheart.projects.project import Retired
from byheart.projects.session import Session
from byheart.records import Body, Memory, Tombstone
from byheart.work.items import Erased, Issue, Status, Task

STAY_HOME = frozenset({"encoding", "ledger"})
"""Vectors are made again from the text, and each machine has its own schedule of runs."""

BODIES: dict[str, type[Body]] = {
    "project": Project,
    "session": Session,
    "memory": Memory,
    "usage": Usage,
    "links": Links,
    "issue": Issue,
    "task": Task,
    "status": Status,
}
"""A kind that is not here travels too, and is only checked to be an object."""

REMAINS: dict[str, type[Body]] = {
    "project": Retired,
    "memory": Tombstone,
    "issue": Erased,
    "task": Erased,
}
"""What a tombstone of each kind may keep."""
