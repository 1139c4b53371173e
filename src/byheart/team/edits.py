"""Notices edits in place, which change a file and not its folder."""

import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from byheart.files import changed_at

ASKED_EACH_TIME = 50
"""With more files, Linux reports the edits. This many are still asked in turn, since a network
mount reports none that another machine made."""


log = logging.getLogger(__name__)


class Edits:
    """Callers hold a lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reports: Any = None
        self._names: list[str] = []
        self._stamps: list[int | None] = []
        self._is_settled = False
        self._next = 0

    def watch(self, count: int) -> None:
        """Call it before the files are read."""
        if sys.platform == "linux" and count > ASKED_EACH_TIME:
            from inotify_simple import INotify, flags

            try:
                self._reports = self._reports or INotify()
                self._reports.add_watch(self._folder, flags.MODIFY | flags.ATTRIB)
                self._reports.read(timeout=0)
                return
            except OSError as error:
                log.info("Team notes are not watched, so each call asks every file: %s", error)
        self.close()

    def expect(self, stamps: dict[str, int | None]) -> None:
        """A file with no stamp counts as edited."""
        self._names, self._stamps = list(stamps), list(stamps.values())
        self._is_settled = None not in self._stamps

    def any(self) -> bool:
        asked = slice(None)
        if not self._is_settled:
            return True
        if self._reports:
            if self._reports.read(timeout=0):
                return True
            start = self._next if self._next < len(self._names) else 0
            self._next = start + ASKED_EACH_TIME
            asked = slice(start, self._next)
        try:
            return self._stamps_of(self._names[asked]) != self._stamps[asked]
        except FileNotFoundError:
            return True

    def close(self) -> None:
        if self._reports:
            self._reports.close()
        self._reports = None

    def _stamps_of(self, names: list[str]) -> list[int]:
        if os.stat not in os.supports_dir_fd:
            return [changed_at(self._folder.joinpath(name).lstat()) for name in names]
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            return list(map(changed_at, map(partial(os.lstat, dir_fd=folder), names)))
        finally:
            os.close(folder)
