"""The stored record of a project, with its checkouts."""

from datetime import datetime

from byheart.domain.records import Body
from byheart.projects.detection import ProjectType
from byheart.projects.git import local_key

REDACTED = "/elsewhere/"
"""Begins the name that a server gives in place of somebody else's folder."""


def is_redacted(path: str) -> bool:
    return path.startswith(REDACTED)


class Checkout(Body):
    """One copy of a project, at one path on one machine."""

    origin: str
    path: str
    folder_stamp: str
    git_stamp: str | None = None
    remote: str | None = None
    """The key of its remote."""
    root_commit: str | None = None
    owner: str | None = None
    """Whose it is, in a store that several people use."""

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
    former_names: tuple[str, ...] = ()
    former_ids: tuple[str, ...] = ()
    """Of the projects that were merged into it."""
    captured_only: bool = False
    """Whether hooks made it, and nobody has saved anything in it."""

    @property
    def remotes(self) -> set[str]:
        return {seen.remote for seen in self.checkouts if seen.remote}

    def merge(self, other: "Project") -> "Project":
        """A copy with the other's checkouts, names and ids, and its folder if this has none."""
        kept = self.model_dump(include={"id", "name", "created_at", "began_as"})
        added = {
            "checkouts": self.checkouts + other.checkouts,
            "former_names": (*self.former_names, *other.former_names, other.name),
            "former_ids": (*self.former_ids, *other.former_ids, other.id),
            "captured_only": self.captured_only and other.captured_only,
        }
        return (self if self.canonical_path else other).model_copy(update=kept | added)


class Retired(Body):
    """What the tombstone of a project keeps, so that other machines move its notes too."""

    merged_into: str | None = None
    captured_only: bool = False
