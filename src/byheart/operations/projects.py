"""Operations that list, add, rename and merge projects."""

from byheart.compat.aimem.views import ProjectView
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import mask_value
from byheart.operations.registry import Command, Result, operation
from byheart.projects import Project
from byheart.projects.names import check_name, is_id, is_path
from byheart.sessions import lookup, project_merge


class ProjectInfo(ProjectView, Result):
    memories: int

    @classmethod
    def counted(cls, context: Context, project: Project) -> "ProjectInfo":
        count = context.engine.indexes[project.id].count(lookup.live())
        return cls.of(context, project, memories=count)

    def text(self) -> str:
        count = f"{self.memories:,} {'memory' if self.memories == 1 else 'memories'}"
        parts = [self.id, self.name, count, self.language, self.canonical_path or "no folder"]
        return "  ".join(filter(None, parts))


class AddedProject(ProjectInfo):
    created: bool
    """False if a project answered to the name already."""


class ProjectList(Result):
    projects: list[ProjectInfo]

    def text(self) -> str:
        return "\n".join(project.text() for project in self.projects) or "No projects yet."


@operation("manage", read_only=True, commands=[Command("project list", omit="project")])
def list_projects(context: Context) -> ProjectList:
    """List the projects, oldest first."""
    known = [one for one in context.engine.projects.all() if context.may_see(one.id)]
    return ProjectList(projects=[ProjectInfo.counted(context, one) for one in known])


@operation("manage", idempotent=True, commands=[Command("project add", "name", omit="project")])
def add_project(context: Context, name: str) -> AddedProject:
    """Add a project that has only a name. The first folder of that name joins it."""
    if is_path(name) or is_id(name):
        raise InvalidInput("name: would be read as a folder or an id. Choose another.")
    named = context.as_caller(project=check_name(name))
    created = named.project is None
    return AddedProject(
        **dict(ProjectInfo.counted(context, named.require_project())), created=created
    )


@operation("manage", idempotent=True, commands=[Command("project rename", "name")])
def rename_project(context: Context, name: str) -> ProjectInfo:
    """Give a project another name. It still answers to the old one."""
    renamed = context.engine.projects.rename(_known(context).id, mask_value(context, name))
    return ProjectInfo.counted(context, renamed)


@operation("manage", destructive=True, slow=True)
def merge_projects(context: Context, source: str, into: str) -> ProjectInfo:
    """Move one project's memories, sessions and work into another. This cannot be undone."""
    old, kept = (_known(lookup.within(context, name)) for name in (source, into))
    moved = project_merge.merge_projects(context, old, kept)
    context.notice(f"Moved {moved:,} from {old.name}, whose name and folders now mean {kept.name}.")
    return ProjectInfo.counted(context, context.engine.projects.get(kept.id) or kept)


def _known(context: Context) -> Project:
    if context.project is None:
        wanted = context.caller.project or context.caller.folder
        raise NotFound(f"There is no project {wanted!s:.200}. `byheart project list` shows them.")
    return context.project
