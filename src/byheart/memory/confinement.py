"""The projects whose notes never leave this machine."""

from byheart.memory.context import Context
from byheart.projects.policies import confined_among


def confined_projects(context: Context) -> set[str]:
    return confined_among(context.engine.settings.folders, context.engine.projects)
