"""Keeps the memory of a process that lives for weeks from creeping."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_heaps() -> None:
    """glibc gives threads up to eight heaps a core, and each keeps what its largest call needed."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_ARENA_MAX, 2)
