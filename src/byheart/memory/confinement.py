"""The projects whose notes never leave this machine."""

from pathlib import Path

from byheart.memory.context import Caller, Context


def confined_projects(context: Context) -> set[str]:
    """Those with any folder that is confined or off."""
    engine, owner = context.engine, context.caller.owner
    closed = [path for path, rule in engine.settings.folders.items() if rule in ("confined", "off")]
    if not closed:
        return set()
    named = (engine.projects.resolve(path, create=False) for path in closed if path.is_dir())
    confined = [project for project in named if project] + [
        project
        for project in engine.projects.all()
        for seen in project.checkouts
        if Context(engine, Caller(owner, Path(seen.path), project.id)).policy in ("confined", "off")
    ]
    return {id for project in confined for id in (project.id, *project.former_ids)}
