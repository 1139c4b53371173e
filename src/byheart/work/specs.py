"""A feature's `tasks.md` files in the caller's own working tree."""

import os
from pathlib import Path

from byheart import limits
from byheart.memory.context import Context
from byheart.work.checkboxes import edit_for
from byheart.work.items import Task

SPEC_FOLDERS = (".kiro/specs", ".cursor/specs", ".windsurf/specs", ".trae/specs", "docs/specs")


def task_files(context: Context, feature_id: str) -> dict[Path, str]:
    """Each real file, and its name from the top of the tree. A remote caller has none."""
    tree = context.working_tree
    files: dict[Path, str] = {}
    for name in (f"{folder}/{feature_id}/tasks.md" for folder in SPEC_FOLDERS):
        if tree is None or not os.path.isfile(f"{tree}/{name}"):  # noqa: PTH113 (never raises)
            continue
        real = (tree / name).resolve()
        if any(real.is_relative_to(tree / folder) for folder in SPEC_FOLDERS):
            files.setdefault(real, name)
        else:
            context.notice(f"{name} was not changed: it leads outside the spec folders.")
    return files


def mark(
    context: Context, files: dict[Path, str], task: Task, old_title: str, place: tuple[int, int]
) -> list[str]:
    """Tick or clear the task's box. Returns the files that changed, and says why others did not."""
    changed = []
    for path, name in files.items():
        try:
            # One byte is written in place, so the file keeps its mode, its links and whatever
            # other agents tick at the same moment.
            with path.open("r+b", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > limits.MEMORY_BYTES:
                    raise ValueError("it is past the limit of 1 MB")
                edit = edit_for(file.readall(), (task.title, old_title), place, task.status)
                if edit.data:
                    file.seek(edit.offset)
                    file.write(edit.data)
                    changed.append(name)
        except (OSError, LookupError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            context.notice(f"{name} was not changed: {cause}. Edit it yourself.")
    return changed
