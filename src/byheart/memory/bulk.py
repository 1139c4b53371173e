"""For a long run of writes: a second process indexes them while this one goes on writing.

It only saves time. Whatever it has not indexed, the next read does.
"""

import logging
import pickle
import subprocess
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress

from byheart.memory.engine import Engine
from byheart.runtime.system import usable_cores
from byheart.search import Filter

WORTH_A_PROCESS = 6000
"""Memories. It takes about as long to start one as to index so many."""

log = logging.getLogger(__name__)


class Bulk:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._written = 0
        self._indexer: subprocess.Popen[bytes] | None = None
        self._unindexed: dict[str, set[int]] = {}

    def may_hold(self, space: str, facets: Sequence[str]) -> set[str]:
        """Those of the facets that the space may have. All of them are about to be written."""
        index = self._engine.indexes[space]
        if self._indexer is None:
            return index.held(facets)
        held = index.held(facets, catch_up=space not in self._unindexed)
        unindexed = self._unindexed.setdefault(space, set())
        held.update(facet for facet in facets if hash(facet) in unindexed)
        unindexed.update(map(hash, facets))
        return held

    def wrote(self, spaces: Collection[str], count: int) -> None:
        before, self._written = self._written, self._written + count
        try:
            if before < WORTH_A_PROCESS <= self._written and usable_cores() > 1:
                command = [sys.executable, "-P", "-m", __name__]
                self._indexer = subprocess.Popen(command, stdin=subprocess.PIPE)
                self._send(self._engine.settings)
            self._send(list(spaces))
        except OSError as error:
            log.warning("Indexing goes on in one process: %s", error)
            self.finish()

    def finish(self) -> None:
        indexer, self._indexer = self._indexer, None
        if indexer:
            with suppress(BrokenPipeError):
                indexer.communicate()
        for space in self._unindexed:
            self._engine.indexes[space].close()  # the next read starts from the new snapshot
        self._unindexed.clear()

    def _send(self, message: object) -> None:
        if self._indexer and (pipe := self._indexer.stdin):
            pickle.dump(message, pipe)
            pipe.flush()


def _index_what_is_named() -> None:
    engine = Engine(pickle.load(sys.stdin.buffer))
    with suppress(EOFError):
        while True:
            for space in pickle.load(sys.stdin.buffer):
                engine.indexes[space].count(Filter())
    engine.close()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _index_what_is_named()
