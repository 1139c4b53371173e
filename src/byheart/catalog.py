"""Every operation, by name and by toolset."""

from functools import cache
from importlib import import_module

from byheart.errors import InvalidInput, NotFound
from byheart.operations.registry import DECLARED, TOOLSETS, Operation

CORE = ("byheart.operations.notes", "byheart.operations.erasure", "byheart.operations.work")
"""The modules with the core tools. An agent's first answer waits for no other."""

OWN = (
    *CORE,
    "byheart.operations.edits",
    "byheart.operations.reports",
    "byheart.operations.deliveries",
    "byheart.operations.timeline",
    "byheart.operations.maintenance",
    "byheart.operations.projects",
    "byheart.operations.sync",
    "byheart.operations.team",
    "byheart.operations.consolidation",
)
"""The modules that declare byheart's own operations, in the order in which tools are listed."""

COMPAT = (
    "byheart.compat.aivectormemory",
    "byheart.compat.aimem.sessions",
    "byheart.compat.aimem.chunks",
    "byheart.compat.aimem.metrics",
    "byheart.compat.tapedeck",
    "byheart.compat.shodh",
    "byheart.compat.memory_service",
)
"""The modules with other servers' tools, which are imported only when one is asked for."""


def all_operations() -> dict[str, Operation]:
    return _declared_in(OWN + COMPAT)


def find(name: str) -> Operation:
    for modules in (CORE, OWN, OWN + COMPAT):
        if found := _declared_in(modules).get(name):
            return found
    raise NotFound(f"There is no operation {name!r:.80}. Use one of {', '.join(all_operations())}.")


def tools_in(toolsets: str) -> list[Operation]:
    """The core tools, and those of the toolsets named in a comma-separated list."""
    wanted = {"core", *toolsets.casefold().replace(",", " ").split()}
    if unknown := wanted - {"all", *TOOLSETS}:
        choices = ", ".join(TOOLSETS)
        raise InvalidInput(f"There is no toolset {min(unknown)!r}. Use {choices} or all.")
    chosen = set(TOOLSETS) if "all" in wanted else wanted
    operations = _declared_in(CORE) if chosen == {"core"} else all_operations()
    return [found for found in operations.values() if {found.toolset, found.also} & chosen]


@cache
def _declared_in(modules: tuple[str, ...]) -> dict[str, Operation]:
    for module in modules:
        import_module(module)
    return {
        declared.name: declared
        for module in modules
        for declared in DECLARED
        if declared.function.__module__ == module
    }
