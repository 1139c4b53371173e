"""Where in the working tree a caller, a command or a file is."""

import os
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.memory.context import Context

LONGEST_PATH = 1000


def in_tree(context: Context, path: str = ".") -> str | None:
    """The path from the root of the working tree, which is itself "". None if it is outside."""
    root, folder = context.working_tree, context.caller.folder
    if root is None or folder is None or "\0" in path or len(path) > LONGEST_PATH:
        return None
    whole = Path(os.path.realpath(folder / path))
    return "/".join(whole.relative_to(root).parts) if whole.is_relative_to(root) else None


def within(path: str | None, subtree: str) -> bool:
    return path is not None and f"{path}/".startswith(f"{subtree}/")


def ancestors(path: str) -> list[str]:
    """The path and each folder above it."""
    parts = path.split("/") if path else []
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def subtree_named(context: Context, folder: str) -> str | None:
    """A folder, absolute or from the root of the working tree, as a note keeps it."""
    path = in_tree(context, folder) if Path(folder).is_absolute() else folder.replace("\\", "/")
    if path is None or ".." in path.split("/"):
        raise InvalidInput("subtree: is outside the project. Give a folder such as packages/api.")
    return "/".join(part for part in path.split("/") if part not in ("", ".", "**")) or None
