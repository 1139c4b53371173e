"""What the machine offers a process: its identity, cores, a screen, and the allocator."""

import os
import socket
import sys
import threading
from pathlib import Path


def host_name() -> str:
    """A name that stays when the network changes. A Mac takes its host name from the network."""
    return (sys.platform == "darwin" and machine_id()) or socket.gethostname()


def machine_id() -> str | None:
    """The system's own id, which on Linux lasts until a reboot. None if a sandbox hides it."""
    if sys.platform == "darwin":
        import ctypes

        id, timeout = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(1, 0)
        return None if ctypes.CDLL(None).gethostuuid(id, timeout) else id.raw.hex()
    try:
        if sys.platform == "win32":
            import winreg

            place = (winreg.HKEY_LOCAL_MACHINE, r"SOFTWARE\Microsoft\Cryptography")
            with winreg.OpenKey(*place) as key:
                return str(winreg.QueryValueEx(key, "MachineGuid")[0])
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None


def usable_cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def lower_thread_priority() -> None:
    """Only Linux gives each thread a niceness of its own."""
    if sys.platform == "linux":
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, max(os.getpriority(os.PRIO_PROCESS, thread), 10))


_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Limit glibc to two heaps. By default it makes eight a core, and none of them shrinks."""
    import ctypes

    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_ARENA_MAX, 2)


def return_freed_memory() -> None:
    """glibc holds on to it unless asked."""
    import ctypes

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
