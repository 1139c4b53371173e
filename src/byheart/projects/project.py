"""A project, and the places where it has been seen."""

from datetime import datetime

from byheart.projects.detection import ProjectType
from byheart.projects.git import local_key
from byheart.records import Body


class Checkout(Body):
    """One copy of a project, at one path on one machine."""

    origin: str
    path: str
    folder_stamp: str
    git_stamp: str | None = None
    remote: str | None = None
    """The key of its remote."""
    root_commit: str | None = None

    @property
    def address(self) -> str | None:
        """What this copy has in common with its clones."""
        return self.remote or (self.git_stamp and local_key(self.git_stamp))


class Project(Body):
    """The body of a record of kind `project`. Its id also names the space of its notes."""

    id: str
    name: str
    created_at: datetime
    type: ProjectType = "directory"
    canonical_path: str | None = None
    """None for a project that has only a name."""
    git_root: str | None = None
    git_remote: str | None = None
    workspace_markers: tuple[str, ...] = ()
    checkouts: tuple[Checkout, ...] = ()
    began_as: str | None = None
    """What the id was derived from."""
