"""Read, decide and write as one step, among threads and processes."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from byheart.errors import Conflict
from byheart.memory.engine import Engine

ATTEMPTS = 50

T = TypeVar("T")


def atomically(engine: Engine, step: Callable[[], T]) -> T:
    """Run `step`, which reads and then writes, again whenever another process wrote in between."""
    for attempt in range(1, ATTEMPTS):
        try:
            with engine.writing:
                return step()
        except Conflict:
            time.sleep(random.uniform(0, 0.002 * attempt))
    with engine.writing:
        return step()
