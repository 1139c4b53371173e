"""Writing to a server that has no transactions.

A writer reads the head, checks the revisions, and then moves the head on with one atomic step
that carries the records. If another writer moved it first, it starts again. So a number is never
taken without its record, and changes have no gaps for a reader to skip.
"""

import random
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from byheart.errors import InvalidInput
from byheart.stores.addresses import Address
from byheart.stores.database import DatabaseStore, Head, new_epoch
from byheart.stores.packing import Put, outstanding

STEP_BYTES = 8_000_000
RECORD_BYTES = 15_000_000
"""MongoDB's documents end at 16 MB, and Chroma's requests at 40 MB."""

H = TypeVar("H", bound=Head)


class Stored(NamedTuple):
    seq: int
    revision: str


class OptimisticStore(DatabaseStore, Generic[H]):
    STEP_RECORDS = 1000

    def __init__(self, address: Address, *names: str) -> None:
        super().__init__(address, *names)
        self._turn = threading.Lock()  # threads that raced each other would only waste steps

    def _commit(self, puts: list[Put], written: str) -> Head | None:
        for put in puts:
            if len(put.data) > RECORD_BYTES:
                raise InvalidInput(
                    f"{put.id} with its history takes {len(put.data):,} bytes, and this store "
                    f"holds up to {RECORD_BYTES:,} in one record. Save the text as a new memory."
                )
        steps = list(_steps(puts, self.STEP_RECORDS))
        if not self._turn.acquire(timeout=self.timeout):
            raise self._outage("write", "an earlier write is still waiting for the server")
        try:
            for step in steps[1:]:  # so that a rival refuses the whole batch
                self._outstanding(step)
            head = None
            for step in steps:
                head = self._commit_step(step, head.cursor if head else written) or head
            return head
        finally:
            self._turn.release()

    def _commit_step(self, puts: list[Put], written: str) -> Head | None:
        deadline = time.monotonic() + self.timeout
        while True:
            head = self._head()
            self._known(head)
            wanted, stored = self._outstanding(puts)
            if not wanted:
                self._settle(head)
                return None
            epoch = head.epoch if head.cursor == written else new_epoch()
            if moved := self._advance(head, epoch, wanted, stored):
                return moved
            if time.monotonic() > deadline:
                raise self._outage("write", "other writers keep it busy")
            time.sleep(random.uniform(0, 0.01))

    def _outstanding(self, puts: list[Put]) -> tuple[list[Put], dict[str, Stored]]:
        stored = self._stored([put.id for put in puts])
        return outstanding(puts, {id: one.revision for id, one in stored.items()}), stored

    def _probe(self) -> None:
        self._settle(self._head())

    @abstractmethod
    def _head(self) -> H: ...

    @abstractmethod
    def _stored(self, ids: list[str]) -> dict[str, Stored]: ...

    @abstractmethod
    def _advance(
        self, head: H, epoch: str, puts: list[Put], stored: dict[str, Stored]
    ) -> Head | None:
        """Commit the records as the changes after `head`. None if another writer came first."""

    @abstractmethod
    def _settle(self, head: H) -> None:
        """Finish durably what an interrupted write may have left undone. It needs write access."""


def _steps(puts: Sequence[Put], most: int) -> Iterator[list[Put]]:
    step: list[Put] = []
    size = 0
    for put in puts:
        if step and (len(step) == most or size + len(put.data) > STEP_BYTES):
            yield step
            step, size = [], 0
        step.append(put)
        size += len(put.data)
    yield step
