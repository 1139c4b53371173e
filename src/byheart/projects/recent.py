"""Folders resolved a moment ago, and the quick check that nothing about them has changed."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from byheart.projects.detection import Workspace

State = tuple[int, int, int] | None


@dataclass(frozen=True, slots=True)
class Watch:
    paths: tuple[str, ...]
    states: list[State]
    until: float

    @classmethod
    def over(cls, folder: Path, workspace: Workspace | None, seconds: float) -> Self:
        paths = [folder]
        if workspace:
            real = folder.resolve()
            for parent in (real, *real.parents):
                paths.append(parent / ".git")
                if workspace.repository and parent == workspace.root:
                    paths.append(workspace.repository.folder / "config")
                    break
        watched = tuple(map(str, paths))
        return cls(watched, list(map(_state, watched)), time.monotonic() + seconds)

    def holds(self) -> bool:
        return time.monotonic() < self.until and list(map(_state, self.paths)) == self.states


def _state(path: str) -> State:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
