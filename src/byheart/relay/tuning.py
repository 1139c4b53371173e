"""Defaults for a process that is byheart's own. The Python API leaves its caller's alone."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def tune_process() -> None:
    """Before NumPy and pydantic are imported."""
    gc.set_threshold(50_000)  # the default collects again and again while modules or batches load
    atexit.register(gc.freeze)  # the collections at exit would take a sixth of a short command
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its spare threads spin after each call
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # seeking them reads every package's metadata


@contextmanager
def importing() -> Iterator[None]:
    """For one large import. Modules live for ever, so no collection need walk them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
