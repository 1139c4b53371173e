"""Which spaces and records one person may see. Nothing else tests who a record belongs to."""

from dataclasses import dataclass

from byheart.domain.records import Record, episode_space, project_of, user_space
from byheart.projects.privacy import is_captured_rule


@dataclass(frozen=True)
class Access:
    """What one person may see, with projects given by id. It reads no store and no file."""

    owner: str
    allowed_projects: frozenset[str] | None = None
    """None allows all."""
    closed_projects: frozenset[str] = frozenset()
    """Those that stay on this machine, whatever is allowed."""
    hidden_projects: frozenset[str] = frozenset()
    """Those that only hooks made on this machine, which teammates are not shown."""
    machine_owner: str | None = None
    """The person whose hooks run on this machine."""

    def may_see(self, space: str) -> bool:
        return project_of(space) not in self.hidden_projects and self.may_join(space)

    def may_join(self, space: str) -> bool:
        """As `may_see`, but true of a hidden project too, which a teammate may start as well."""
        if (project := project_of(space)) is None:
            return space == user_space(self.owner)
        return (
            space in (project, episode_space(self.owner, project))
            and project not in self.closed_projects
            and (self.allowed_projects is None or project in self.allowed_projects)
        )

    def may_read(self, record: Record) -> bool:
        """Whether it is not somebody else's alone. Its space is for `may_see` to judge."""
        is_captured_here = record.owner == self.machine_owner != self.owner
        if is_captured_here and is_captured_rule(record):  # private until its owner saves it
            return False
        return record.private_to in (None, self.owner)
