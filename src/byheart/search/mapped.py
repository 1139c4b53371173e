"""A file that is mapped into memory, and watched for changes."""

import mmap
import os
import sys
import weakref
from pathlib import Path


class MappedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        weakref.finalize(self, os.close, self._descriptor)
        self._state = self._current_state()
        self.content = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)

    def was_overwritten(self) -> bool:
        """If so, `content` must not be read: past the file's end, that kills the process."""
        return self._current_state() != self._state

    def read(self, offset: int, size: int) -> bytes:
        """Slower than `content`, but leaves nothing resident. For one thread at a time."""
        if sys.platform == "win32":
            os.lseek(self._descriptor, offset, os.SEEK_SET)
            return os.read(self._descriptor, size)
        return os.pread(self._descriptor, size, offset)

    def _current_state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
