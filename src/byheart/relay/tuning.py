"""Defaults for a process that is byheart's own. The Python API leaves its caller's alone."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_OPEN_FILES = 10_240
"""The most that every macOS allows."""
_TURN_SECONDS = 0.0001


def tune_process() -> None:
    """Before NumPy and pydantic are imported."""
    gc.set_threshold(50_000)  # the default collects again and again while modules or batches load
    atexit.register(gc.freeze)  # the collections at exit would take a sixth of a short command
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its spare threads spin after each call
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # seeking them reads every package's metadata
    _allow_more_files()


def _allow_more_files() -> None:
    """Raise the limit on open files.

    Each segment of each project's index keeps two open, and macOS starts with 256.
    """
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        if 0 <= allowed < wanted:
            with suppress(OSError, ValueError):  # a sandbox may forbid it
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


@contextmanager
def importing() -> Iterator[None]:
    """Pause garbage collection for one large import, and let other threads have short turns.

    Modules live for ever, so no collection need walk them. The thread that loads the model needs
    Python's lock only between reads, but hundreds of times, and would wait 5 ms for each.
    """
    usual_turn = sys.getswitchinterval()
    sys.setswitchinterval(_TURN_SECONDS)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(usual_turn)
