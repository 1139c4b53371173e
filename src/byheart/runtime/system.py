"""What the machine offers a process: cores, a screen, and the allocator's settings."""

import ctypes
import os
import sys


def usable_cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Limit glibc to two heaps. By default it makes eight a core, and none of them shrinks."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_ARENA_MAX, 2)


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
