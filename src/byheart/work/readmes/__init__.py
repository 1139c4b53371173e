"""A README for the user's project, drafted from a scan of it. Nothing is written."""

from pathlib import Path

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.projects.scan import Facts, scan
from byheart.work.readmes.comparing import compared
from byheart.work.readmes.drafting import drafted

__all__ = ["compared", "drafted", "scanned"]


def scanned(context: Context) -> tuple[Path, Facts]:
    if (tree := context.working_tree) is None:
        raise InvalidInput("project: has no folder here to describe. Pass its folder as `project`.")
    facts = scan(tree, ignore=context.engine.settings.ignore_patterns)
    for gap in facts.gaps:
        context.notice(gap)
    return tree, facts
